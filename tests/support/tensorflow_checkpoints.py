"""Keras models that are built alike in TensorFlow and in edgeflow, and TensorFlow's checkpoints.

Run this file with TensorFlow installed to write the checkpoints anew. Beside each, `expected.npz`
has the model's outputs when it was saved, and its weights after one more step of training.
"""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "train" / "tensorflow" / "keras"
_random = np.random.RandomState(0)
X = _random.normal(size=(4, 3, 2)).astype(np.float32)
Y = _random.normal(size=(4, 1)).astype(np.float32)


def sequential(keras):
    layers = keras.layers
    hidden = [layers.Conv1D(2, 2, use_bias=False), layers.BatchNormalization(), layers.PReLU()]
    head = [layers.Dropout(0.0), layers.Flatten(), layers.Dense(1)]
    return keras.Sequential([*hidden, *head]), keras.optimizers.Adam(0.1)


def functional(keras):
    layers = keras.layers
    x = keras.Input((3, 2))
    shared, inner = layers.Dense(2), keras.Sequential([layers.Dense(2), layers.Dense(2)])
    mixed = shared(x) * 2 + inner(shared(x)) - layers.Dense(2)(x)
    attended = layers.MultiHeadAttention(1, 2, use_bias=False)(mixed, x)
    pooled = layers.GlobalAveragePooling1D()(attended)
    model = keras.Model(x, layers.Dense(1)(layers.LayerNormalization()(pooled) + pooled))
    return model, keras.optimizers.SGD(0.01, momentum=0.9)


def recurrent(keras):
    layers = keras.layers
    both = layers.Bidirectional(layers.LSTM(2, return_sequences=True))
    stack = [both, layers.TimeDistributed(layers.Dense(2)), layers.GRU(1)]
    schedule = keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)
    return keras.Sequential([keras.Input((3, 2)), *stack]), keras.optimizers.RMSprop(schedule)


def subclassed(keras):
    layers = keras.layers

    class Gain(keras.layers.Layer):
        def build(self, input_shape):
            self.gain = self.add_weight(shape=(input_shape[-1],), name="other_name")

        def call(self, x):
            return x * self.gain

    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.second, self.first = layers.Dense(2), layers.Dense(2)
            self.blocks = [layers.Dense(2), Gain()]
            self.gain = Gain()
            self.head = keras.Sequential([layers.Flatten(), layers.Dense(1)])
            self.tracker = keras.metrics.Mean()

        def call(self, x):
            x = self.second(self.first(x))
            return self.head(self.gain(self.blocks[1](self.blocks[0](x))))

    return Net(), keras.optimizers.Nadam(0.1)


MODELS = {make.__name__: make for make in (sequential, functional, recurrent, subclassed)}


def step(tf, model, optimizer):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(X, training=True) - Y) ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)


def record():
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    expected = {}
    for name, make in MODELS.items():
        model, optimizer = make(tf.keras)
        step(tf, model, optimizer)
        if name == "sequential":  # the model is the root, and holds its optimizer
            model.compile(optimizer, "mse", metrics=["mae"])
            model.fit(X, Y, verbose=0)
            tf.train.Checkpoint(model).write(str(FOLDER / "root"))
        checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
        checkpoint.write(str(FOLDER / name))
        expected[f"{name}/outputs"] = model(X).numpy()
        step(tf, model, optimizer)
        expected |= {f"{name}/{i}": weight for i, weight in enumerate(model.get_weights())}
    np.savez_compressed(FOLDER / "expected.npz", **expected)


if __name__ == "__main__":
    record()
