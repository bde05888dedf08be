"""Programs in the manner of TensorFlow's tutorials, with only the import changed."""

import numpy as np
import pytest

import edgeflow as tf
from edgeflow.keras import layers


@pytest.fixture(autouse=True)
def _seeded(tmp_path, monkeypatch):
    tf.keras.utils.set_random_seed(0)
    monkeypatch.chdir(tmp_path)


def test_a_training_loop_that_is_stopped_and_restored():
    x = np.random.rand(96, 6, 6, 1)
    y = x[:, :3].sum((1, 2, 3)) > x[:, 3:].sum((1, 2, 3))

    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.conv, self.flatten, self.out = (
                layers.Conv2D(4, 3),
                layers.Flatten(),
                layers.Dense(2),
            )

        def call(self, x):
            return self.out(self.flatten(self.conv(x)))

    def train(folder, until):
        tf.random.set_seed(1)
        model, optimizer = Net(), tf.optimizers.Adam(0.02)
        accuracy = tf.metrics.SparseCategoricalAccuracy()
        data = tf.data.Dataset.from_tensor_slices((x, y.astype(int))).shuffle(96).repeat().batch(32)
        batches = iter(data.prefetch(tf.data.experimental.AUTOTUNE))
        checkpoint = tf.train.Checkpoint(net=model, optimizer=optimizer, iterator=batches)
        manager = tf.train.CheckpointManager(checkpoint, folder, max_to_keep=3)
        checkpoint.restore(manager.latest_checkpoint)

        @tf.function
        def step(images, labels):
            with tf.GradientTape() as tape:
                scores = model(images, training=True)
                loss = tf.losses.SparseCategoricalCrossentropy(from_logits=True)(labels, scores)
            weights = model.trainable_variables
            optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
            accuracy(labels, scores)

        while optimizer.iterations < until:
            accuracy.reset_state()
            step(*next(batches))
        manager.save()
        return float(accuracy.result()), model(x).numpy().tobytes()

    assert train("stopped", 2)[0] < 0.8 < (whole := train("whole", 60))[0]
    assert train("stopped", 60) == whole


def test_regression_on_normalized_features():
    power = np.random.uniform(50, 250, 64)
    normalizer = layers.Normalization(input_shape=[1], axis=None)
    normalizer.adapt(power)
    assert normalizer.mean.numpy() == pytest.approx(power.mean())
    model = tf.keras.Sequential([normalizer, layers.Dense(units=1)])
    model.compile(optimizer=tf.keras.optimizers.SGD(learning_rate=0.2), loss=tf.keras.losses.MSE)
    model.fit(power, 40 - power / 10, epochs=30, verbose=0, validation_split=0.2)
    model.save("model.keras")
    predictions = tf.keras.models.load_model("model.keras").predict(tf.linspace(0.0, 200, 3))
    np.testing.assert_allclose(predictions, [[40], [30], [20]], 1e-3)


def test_a_variational_layer_draws_from_a_stream_of_its_own():
    class Sampling(layers.Layer):
        def __init__(self):
            super().__init__()
            self.seeds = tf.keras.random.SeedGenerator(1337)

        def call(self, mean):
            shape, random = tf.keras.ops.shape(mean), tf.keras.random
            return random.normal(shape, stddev=2, seed=self.seeds) + random.uniform(shape, 1, 3)

    model = tf.keras.Model(mean := tf.keras.Input((50,)), Sampling()(mean))
    draws = model.predict(np.zeros((100, 50)), verbose=0)
    assert (draws.mean(), draws.var()) == pytest.approx((2, 4 + 1 / 3), 0.06)
    assert abs(np.corrcoef(draws[:32].ravel(), draws[32:64].ravel())[0, 1]) < 0.1


def test_a_transformer_with_a_masked_loss_and_a_schedule_of_its_own():
    class Block(layers.Layer):
        def __init__(self):
            super().__init__()
            self.words, self.places = layers.Embedding(6, 16), layers.Embedding(9, 16)
            self.attention = layers.MultiHeadAttention(num_heads=2, key_dim=8, dropout=0.1)
            self.rest = tf.keras.Sequential([layers.LayerNormalization(), layers.Dense(6)])

        def call(self, tokens):
            x = self.words(tokens) + self.places(tf.range(tf.shape(tokens)[-1]))[tf.newaxis]
            return self.rest(x + self.attention(query=x, value=x, use_causal_mask=True))

    class Warmup(tf.keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            step = tf.cast(step + 1, tf.float32)
            return 0.05 * tf.math.minimum(tf.math.rsqrt(step), step * 10**-1.5)

    def masked_loss(label, scores):
        loss = tf.losses.SparseCategoricalCrossentropy(True, reduction=tf.losses.Reduction.NONE)
        mask = tf.cast(label != 0, tf.float32)
        return tf.reduce_sum(loss(label, scores) * mask) / tf.reduce_sum(mask)

    tokens = np.random.randint(1, 6, (256, 7))
    first = np.repeat(tokens[:, :1], 7, 1) * (np.arange(7) < 6)
    model = tf.keras.Model(inputs := layers.Input(shape=(None,)), Block()(inputs))
    model.compile(tf.keras.optimizers.Adam(Warmup()), masked_loss)
    model.fit(tokens, first, epochs=15, verbose=0)
    tf.convert(model, "model.eflow")
    guesses = tf.Interpreter("model.eflow")(tokens[:, :5]).argmax(-1)
    assert (guesses == first[:, :5]).mean() > 0.95


def test_the_gradient_of_a_score_by_an_inner_layer():
    stack = [layers.Conv2D(2, 3, name="conv"), layers.GlobalAveragePooling2D()]
    model = tf.keras.Sequential([tf.keras.Input((4, 4, 1)), *stack, layers.Dense(3, "softmax")])
    model.layers[-1].activation = None
    both = tf.keras.Model(model.inputs, [model.get_layer("conv").output, model.output])
    with tf.GradientTape() as tape:
        features, scores = both(np.ones((1, 4, 4, 1)))
        score = scores[:, 1]
    expected = np.broadcast_to(model.layers[-1].kernel[:, 1] / 4, (1, 2, 2, 2))
    np.testing.assert_allclose(tape.gradient(score, features), expected, 1e-6)
