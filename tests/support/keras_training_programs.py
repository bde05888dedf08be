"""Programs with losses, metrics and optimizers that run alike on TensorFlow and on edgeflow.

python tests/support/keras_training_programs.py     # with TensorFlow: records what it gives
"""

import gzip
import json
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).parents[1] / "keras" / "recorded" / "training.json.gz"
_random = np.random.RandomState(0)
X, LOGITS = _random.randn(2, 12, 4).astype(np.float32) * 1.5
CHANCES = 1 / (1 + np.exp(-LOGITS))
CLASSES = _random.randint(0, 4, 12)
ONE_HOT = np.eye(4, dtype=np.float32)[CLASSES]
WEIGHTS = _random.randint(0, 3, 12)
ACTIVATIONS = [
    "celu", "glu", "hard_shrink", "hard_tanh", "log_sigmoid", "soft_shrink", "sparse_plus",
    "sparse_sigmoid", "squareplus", "tanh_shrink",
]  # fmt: skip


def _measured(metric, y_true, y_pred):
    metric.update_state(y_true, y_pred, WEIGHTS)
    metric.update_state(y_true[:5], y_pred[:5])
    return metric.result()


def compiled(tf, optimizer, loss="mse", metrics=()):
    dense = tf.keras.layers.Dense(4, "sigmoid", kernel_initializer=tf.keras.initializers.identity())
    model = tf.keras.Sequential([tf.keras.Input((4,)), dense])
    model.compile(optimizer, loss, metrics=list(metrics))
    return model


def _fitted(model):
    history = model.fit(X, ONE_HOT, batch_size=4, epochs=2, shuffle=False, verbose=0).history
    return [*model.get_weights(), *(history[name] for name in sorted(history))]


def _metrics(tf):
    metrics = tf.keras.metrics
    overlap = metrics.MeanIoU(4, sparse_y_true=False, sparse_y_pred=False)
    return [metrics.F1Score("macro"), metrics.R2Score(), overlap]


def _embedded(tf, weights):
    layer = tf.keras.layers.Embedding(12, 4, weights=weights, trainable=False)
    return [layer(CLASSES), len(layer.weights), len(layer.trainable_weights)]


def _einsum_dense(tf, equation, output_shape, bias_axes):
    layer = tf.keras.layers.EinsumDense(equation, output_shape, "tanh", bias_axes)
    x, random = X.reshape(2, 6, 4), np.random.RandomState(0)
    layer(x)
    layer.set_weights([random.randn(*weight.shape) / 3 for weight in layer.get_weights()])
    return [layer(x), *layer.get_weights()]


def _alpha_dropped(tf):
    """The values that a 1 may become, whatever the random numbers."""
    layer, ones = tf.keras.layers.AlphaDropout(0.3), tf.ones((1, 200))
    return [np.unique(layer(ones, training=True).numpy()), layer(X)]


def _fitted_with(tf, kind, **options):
    """Also the optimizer's state, in the order that files hold it."""
    model = compiled(tf, getattr(tf.keras.optimizers, kind)(0.05, **options))
    results = _fitted(model)
    state = [variable.numpy() for variable in model.optimizer.variables]
    return [results, int(model.optimizer.iterations), state[2:]]


def _scheduled_accumulation(tf):
    schedule = tf.keras.optimizers.schedules.ExponentialDecay(0.5, 1, 0.7)
    return _fitted(compiled(tf, tf.keras.optimizers.SGD(schedule, gradient_accumulation_steps=2)))


def _conv_lstm(tf, **options):
    layer = tf.keras.layers.ConvLSTM2D(2, 2, return_sequences=True, return_state=True, **options)
    x, random = X.reshape(2, 3, 2, 2, 2), np.random.RandomState(0)
    layer.build(x.shape)
    first_bias = layer.get_weights()[2]
    layer.set_weights([random.randn(*weight.shape) / 3 for weight in layer.get_weights()])
    mask = tf.constant([[True, False, True], [False, True, False]])
    return [first_bias, layer(tf.constant(x)), layer(tf.constant(x), mask=mask)]


PROGRAMS = {
    "moving_average": lambda tf: [
        _fitted_with(tf, "Adam", use_ema=True, ema_momentum=0.7),
        _fitted_with(tf, "SGD", use_ema=True, ema_momentum=0.5, ema_overwrite_frequency=4),
    ],
    "accumulation": lambda tf: [
        _fitted_with(tf, "AdamW", gradient_accumulation_steps=2, clipnorm=0.05),
        _fitted_with(tf, "Adagrad", gradient_accumulation_steps=4),
        _fitted_with(tf, "RMSprop", gradient_accumulation_steps=2, use_ema=True, ema_momentum=0.6),
        _scheduled_accumulation(tf),
    ],
    "conv_lstm": lambda tf: [_conv_lstm(tf, padding="same"), _conv_lstm(tf, stateful=True)],
    "sparsemax": lambda tf: [
        tf.keras.activations.sparsemax(tf.constant(X), axis) for axis in (0, -1)
    ],
    "alpha_dropout": _alpha_dropped,
    "einsum_dense": lambda tf: [
        _einsum_dense(tf, "abc,cde->abde", (None, 2, 3), "d"),
        _einsum_dense(tf, "...x,xy->...y", 5, "y"),
        _einsum_dense(tf, "ab...,bc->ac...", 3, "c"),
        _einsum_dense(tf, "abc,bcd->ad", 3, None),
    ],
    "activations": lambda tf: [
        *(tf.keras.activations.get(name)(tf.constant(X)) for name in ACTIVATIONS),
        tf.keras.activations.celu(tf.constant(X), 0.5),
        tf.keras.activations.threshold(tf.constant(X), 0.5, -2.0),
    ],
    "focal_losses": lambda tf: [
        tf.keras.losses.binary_focal_crossentropy(ONE_HOT, CHANCES),
        tf.keras.losses.BinaryFocalCrossentropy(True, 0.3, 1.5, True, 0.1)(ONE_HOT, LOGITS),
        tf.keras.losses.categorical_focal_crossentropy(ONE_HOT, CHANCES),
        tf.keras.losses.CategoricalFocalCrossentropy([0.1, 0.2, 0.3, 0.4], 1.5, True, 0.1)(
            ONE_HOT, LOGITS
        ),
    ],
    "f1_score": lambda tf: [
        _measured(tf.keras.metrics.F1Score(average, threshold), ONE_HOT, CHANCES)
        for average in (None, "micro", "macro", "weighted")
        for threshold in (None, 0.4)
    ],
    "r2_score": lambda tf: [
        _measured(tf.keras.metrics.R2Score(average, regressors), X, X + LOGITS / 2)
        for average in (None, "uniform_average", "variance_weighted_average")
        for regressors in (0, 3)
    ],
    "mean_iou": lambda tf: [
        _measured(tf.keras.metrics.MeanIoU(6, ignore_class=ignored), CLASSES, LOGITS.argmax(-1))
        for ignored in (None, 1)
    ],
    "nadam": lambda tf: _fitted(
        compiled(tf, tf.keras.optimizers.Nadam(0.05), metrics=_metrics(tf))
    ),
    "adadelta": lambda tf: _fitted(
        compiled(tf, tf.keras.optimizers.Adadelta(50.0), "binary_focal_crossentropy")
    ),
    "compiled_loss": lambda tf: compiled(tf, "sgd").compiled_loss(ONE_HOT, CHANCES),
    "embedding_weights": lambda tf: [_embedded(tf, X), _embedded(tf, [X])],
}

if __name__ == "__main__":
    import tensorflow
    from tensorflow_programs import plain

    results = {name: plain(program(tensorflow)) for name, program in PROGRAMS.items()}
    RECORDED.write_bytes(gzip.compress(json.dumps(results).encode(), mtime=0))
