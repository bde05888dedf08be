"""Programs that take TensorFlow or edgeflow as `tf`, and give arrays on which both must agree."""

from functools import partial

import numpy as np

from support.keras_layers import passing, seeded


def noise(*shape, seed=3):
    return np.random.RandomState(seed).standard_normal(shape).astype(np.float32)


X, Y = noise(10, 3), noise(10, 4, seed=4)
CLASSES = np.array([0, 3, 1, 1, 2, 0, 3, 3, 2, 1])
ONE_HOT, YES = np.eye(4, dtype=np.float32)[CLASSES], (noise(10, 4, seed=5) > 0).astype(np.float32)
SHARES = np.exp(Y) / np.exp(Y).sum(-1, keepdims=True)
WEIGHTS = np.linspace(0, 2, 10, dtype=np.float32)


def classifier(keras, **options):
    layers = keras.layers
    hidden = layers.Dense(5, "tanh", **options)
    return seeded(keras.Sequential([keras.Input((3,)), hidden, layers.Dense(4, "softmax")]))


def trained(model, *data, **options):
    """The history and the last weights."""
    history = model.fit(
        *data, **{"batch_size": 4, "epochs": 2, **options}, shuffle=False, verbose=0
    )
    return [*(history.history[name] for name in sorted(history.history)), *model.get_weights()]


def ten_steps(kind, options, tf):
    model = classifier(tf.keras)
    options = {"learning_rate": 0.05, **options}
    if callable(options["learning_rate"]):
        options["learning_rate"] = options["learning_rate"](tf.keras.optimizers.schedules)
    model.compile(getattr(tf.keras.optimizers, kind)(**options), "sparse_categorical_crossentropy")
    return trained(model, X, CLASSES, batch_size=5, epochs=5)


def schedule(kind, arguments, tf):
    rate = getattr(tf.keras.optimizers.schedules, kind)(*arguments)
    return [[float(rate(step)) for step in range(20)]]


def loss(kind, options, targets, predictions, tf):
    make, y_pred = getattr(tf.keras.losses, kind), tf.constant(predictions)
    with tf.GradientTape() as tape:
        tape.watch(y_pred)
        weighted = make(**options)(targets, y_pred, WEIGHTS)
    others = (make(reduction=how, **options)(targets, y_pred) for how in ("sum", "none"))
    return [weighted, tape.gradient(weighted, y_pred), make(**options)(targets, y_pred), *others]


def metric(kind, options, targets, predictions, tf):
    made = getattr(tf.keras.metrics, kind)(**options)
    first = np.array(made(targets[:4], predictions[:4]))
    made.update_state(targets[4:], predictions[4:], sample_weight=WEIGHTS[4:, None])
    return [first, made.result()]


def validation_and_sample_weights(tf):
    model = classifier(tf.keras, kernel_regularizer=tf.keras.regularizers.L1L2(0.01, 0.02))
    model.compile("adam", "categorical_crossentropy", metrics=["mae"], weighted_metrics=["acc"])
    return trained(model, X, ONE_HOT, sample_weight=WEIGHTS, validation_split=0.3)


def class_weights_and_constraints(tf):
    limit = tf.keras.constraints.MaxNorm(0.5)
    model = classifier(tf.keras, kernel_constraint=limit, bias_constraint="non_neg")
    model.compile("sgd", "sparse_categorical_crossentropy", metrics=["accuracy"])
    results = trained(model, X, CLASSES, class_weight={0: 2.0, 1: 0.5, 2: 1.0, 3: 3.0})
    return [*results, model.evaluate(X, CLASSES, 3, verbose=0), model.predict(X, 3, verbose=0)]


def frozen_then_thawed(tf):
    keras, layers = tf.keras, tf.keras.layers
    base = keras.Sequential([keras.Input((3,)), layers.Dense(4), layers.BatchNormalization()])
    model = seeded(keras.Sequential([keras.Input((3,)), base, layers.Dense(1, "sigmoid")]))
    results = []
    for base.trainable in False, True:
        model.compile(keras.optimizers.SGD(0.1), "binary_crossentropy", metrics=["accuracy"])
        results += trained(model, X, YES[:, 0])
    return results


def two_inputs_and_two_outputs(tf):
    keras, layers = tf.keras, tf.keras.layers
    a, b = keras.Input((3,), name="a"), keras.Input((4,), name="b")
    hidden = layers.Dense(3, "relu")(layers.concatenate([a, b]))
    outputs = {"kind": layers.Dense(4, name="kind")(hidden), "size": layers.Dense(1)(hidden)}
    model = seeded(keras.Model({"a": a, "b": b}, outputs))
    losses = {"kind": keras.losses.SparseCategoricalCrossentropy(from_logits=True), "size": "mse"}
    model.compile("rmsprop", losses, {"kind": 1.0, "size": 0.25}, metrics={"kind": ["accuracy"]})
    return trained(model, {"a": X, "b": Y}, {"kind": CLASSES, "size": WEIGHTS}, batch_size=5)


def masked_targets(tf):
    keras, layers = tf.keras, tf.keras.layers
    tokens = np.array([[1, 2, 3, 0], [3, 0, 0, 0], [2, 2, 1, 1], [1, 3, 0, 0]])
    stack = [layers.Embedding(4, 3, mask_zero=True), passing(layers.GRU(3, return_sequences=True))]
    model = keras.Sequential([keras.Input((None,)), *stack, layers.Dense(4, "softmax")])
    seeded(model).compile(keras.optimizers.SGD(0.5), "sparse_categorical_crossentropy")
    return trained(model, tokens, 3 - tokens, sample_weight=abs(noise(4, 4)), batch_size=2)


def stateful_layer(tf):
    keras = tf.keras
    lstm = keras.layers.LSTM(2, stateful=True)
    model = seeded(keras.Sequential([keras.Input((3, 1), batch_size=5), lstm]))
    model.compile("sgd", "mse")
    results = trained(model, X[..., None], Y[:, :2], batch_size=5)
    lstm.reset_state()
    return [*results, model.predict(X[..., None], 5, verbose=0)]


def subclass_with_its_own_step(tf):
    keras = tf.keras

    class Scaled(keras.layers.Layer):
        def build(self, input_shape):
            self.scale = self.add_weight(shape=input_shape[-1:], name="scale")

        def call(self, x, training=False):
            self.add_loss(0.1 * tf.reduce_mean(x * x))
            return x * self.scale * (2.0 if training else 1.0)

    class Network(keras.Model):
        def __init__(self):
            super().__init__()
            self.blocks = [keras.layers.Dense(4), Scaled()]
            self.tracker = keras.metrics.Mean(name="total")

        def call(self, x):
            return self.blocks[1](self.blocks[0](x))

        @property
        def metrics(self):
            return [self.tracker]

        def train_step(self, data):
            with tf.GradientTape() as tape:
                total = self.compute_loss(y=data[1], y_pred=self(data[0], training=True))
            weights = self.trainable_variables
            self.optimizer.apply_gradients(zip(tape.gradient(total, weights), weights, strict=True))
            self.tracker.update_state(total)
            return {"total": self.tracker.result()}

    model = Network()
    model(X)
    seeded(model).compile(keras.optimizers.Adam(0.1), "huber")
    return [*trained(model, X, Y), model(X)]


def steered(make, tf):
    """The held-out loss falls for some epochs, then rises."""
    model = classifier(tf.keras)
    model.compile(tf.keras.optimizers.SGD(1.0), "sparse_categorical_crossentropy")
    held_out = X, np.where(np.arange(10) < 6, CLASSES, 3 - CLASSES)
    callbacks = [make(tf.keras.callbacks)]
    return trained(model, X, CLASSES, epochs=12, validation_data=held_out, callbacks=callbacks)


OPTIMIZERS = {
    "SGD": {},
    "SGD with momentum": {"momentum": 0.9},
    "SGD of Nesterov": {"momentum": 0.8, "nesterov": True, "weight_decay": 0.1},
    "SGD with clipvalue": {"clipvalue": 0.05},
    "SGD with clipnorm": {"clipnorm": 0.1},
    "SGD with global_clipnorm": {"global_clipnorm": 0.1},
    "RMSprop": {},
    "RMSprop centred": {"centered": True, "momentum": 0.5, "rho": 0.8},
    "Adam": {},
    "Adam as AMSGrad": {"amsgrad": True, "beta_2": 0.5, "epsilon": 1e-3},
    "Adam on a schedule": {"learning_rate": lambda each: each.ExponentialDecay(0.1, 3, 0.5)},
    "AdamW": {},
    "AdamW on a schedule": {"learning_rate": lambda s: s.CosineDecay(0.1, 8), "weight_decay": 0.5},
    "Adagrad": {},
}
SCHEDULES = {
    "ExponentialDecay": (0.1, 4, 0.5, True),
    "InverseTimeDecay": (0.1, 4, 0.5),
    "PiecewiseConstantDecay": ([3, 9], [1.0, 0.5, 0.1]),
    "PolynomialDecay": (0.1, 6, 0.01, 2.0),
    "PolynomialDecay in cycles": (0.1, 6, 0.01, 0.5, True),
    "CosineDecay": (0.0, 10, 0.1, "warmed", 0.2, 4),
    "CosineDecayRestarts": (0.1, 3, 2.0, 0.5, 0.1),
}
REGRESSIONS = "MeanSquaredError MeanAbsoluteError MeanAbsolutePercentageError"
CROSS_ENTROPIES = {
    "BinaryCrossentropy": ({}, YES, SHARES),
    "BinaryCrossentropy of logits": ({"from_logits": True, "label_smoothing": 0.1}, YES, Y),
    "CategoricalCrossentropy": ({"label_smoothing": 0.2}, ONE_HOT, SHARES),
    "CategoricalCrossentropy of logits": ({"from_logits": True}, ONE_HOT, Y),
    "SparseCategoricalCrossentropy": ({}, CLASSES, SHARES),
    "SparseCategoricalCrossentropy of logits": ({"from_logits": True}, CLASSES[:, None], Y),
    "KLDivergence": ({}, SHARES[::-1], SHARES),
    "MeanSquaredLogarithmicError": ({}, YES, SHARES),
    **dict.fromkeys(REGRESSIONS.split(), ({}, Y[::-1], Y)),
}
LOSSES = {
    **CROSS_ENTROPIES,
    **dict.fromkeys(("Huber", "LogCosh", "CosineSimilarity"), ({}, Y[::-1], Y)),
    **dict.fromkeys(("Hinge", "SquaredHinge", "Poisson"), ({}, YES, SHARES)),
    "SparseCategoricalCrossentropy ignoring a class": ({"ignore_class": 1}, CLASSES, SHARES),
}
COUNTS = "TruePositives FalsePositives TrueNegatives FalseNegatives Precision Recall"
METRICS = {
    **CROSS_ENTROPIES,
    **dict.fromkeys(COUNTS.split(), ({"thresholds": [0.1, 0.3]}, YES, SHARES)),
    "AUC": ({}, YES, SHARES),
    "AUC of precision and recall": ({"curve": "PR", "from_logits": True}, YES, Y),
    "Accuracy": ({}, YES, ONE_HOT),
    "BinaryAccuracy": ({"threshold": 0.2}, YES, SHARES),
    "CategoricalAccuracy": ({}, ONE_HOT, Y),
    "SparseCategoricalAccuracy": ({}, CLASSES, Y),
    "TopKCategoricalAccuracy": ({"k": 2}, ONE_HOT, Y),
    "SparseTopKCategoricalAccuracy": ({"k": 2}, CLASSES, Y),
    "RootMeanSquaredError": ({}, Y[::-1], Y),
}
CALLBACKS = {
    "EarlyStopping": lambda c: c.EarlyStopping(patience=2, restore_best_weights=True),
    "EarlyStopping by a margin": lambda c: c.EarlyStopping("loss", min_delta=0.1, patience=1),
    "ReduceLROnPlateau": lambda c: c.ReduceLROnPlateau(factor=0.5, patience=1, cooldown=2),
    "LearningRateScheduler": lambda c: c.LearningRateScheduler(lambda epoch, rate: rate * 0.8),
}
FITS = (
    validation_and_sample_weights, class_weights_and_constraints, frozen_then_thawed,
    two_inputs_and_two_outputs, masked_targets, stateful_layer, subclass_with_its_own_step,
)  # fmt: skip

PROGRAMS = {
    **{f"optimizer {k}": partial(ten_steps, k.split()[0], v) for k, v in OPTIMIZERS.items()},
    **{f"schedule {k}": partial(schedule, k.split()[0], v) for k, v in SCHEDULES.items()},
    **{f"loss {k}": partial(loss, k.split()[0], *v) for k, v in LOSSES.items()},
    **{f"metric {k}": partial(metric, k.split()[0], *v) for k, v in METRICS.items()},
    **{f"callback {k}": partial(steered, v) for k, v in CALLBACKS.items()},
    **{f"fit {program.__name__}": program for program in FITS},
}


def configurable(keras):
    """One of each thing but layers that a saved model may describe."""
    initializers = (
        "Constant GlorotNormal GlorotUniform HeNormal HeUniform Identity LecunNormal LecunUniform "
        "Ones Orthogonal RandomNormal RandomUniform TruncatedNormal VarianceScaling Zeros"
    )
    plain = {
        keras.initializers: initializers.split(),
        keras.regularizers: ["L1", "L2", "L1L2"],
        keras.constraints: ["MaxNorm", "NonNeg", "UnitNorm"],
        keras.optimizers: [name for name in OPTIMIZERS if " " not in name],
    }
    made = [getattr(module, name)() for module, names in plain.items() for name in names]
    for module, cases in (keras.losses, LOSSES), (keras.metrics, METRICS):
        made += [getattr(module, name.split()[0])(**case[0]) for name, case in cases.items()]
    schedules = keras.optimizers.schedules
    return made + [getattr(schedules, name.split()[0])(*x) for name, x in SCHEDULES.items()]
