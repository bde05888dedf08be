"""Saves small models with TensorFlow, each with inputs and TensorFlow's answers: make.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

import keras

FOLDER = Path(sys.argv[1])
ROWS = tf.TensorSpec([None, 3])


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def export_keras(name, shape, layers, sample):
    model = keras.Sequential([keras.Input(shape, name="features"), *layers])
    model.export(FOLDER / name, verbose=False)
    np.savez(FOLDER / name, x=sample, y=model(sample))


def save(name, function, *specs):
    module = tf.Module()
    module.run = tf.function(function, input_signature=specs)
    tf.saved_model.save(module, FOLDER / name, module.run)


class Counter(tf.Module):
    def __init__(self):
        self.total = tf.Variable([1.0, 2.0, 3.0], name="total")
        self.weight = tf.Variable(2.0)

    @tf.function(input_signature=[ROWS, ROWS])
    def add(self, right, left):
        self.total.assign_add(tf.reduce_sum(right - left, 0))
        return [self.total * self.weight + place for place in range(11)]

    @tf.function(input_signature=[ROWS])
    def read(self, x):
        return {"scaled": x * self.total}


def operations(x):
    """Those that TFLite has no builtin operator for."""
    names = [
        "acos",
        "acosh",
        "asin",
        "asinh",
        "atan",
        "atanh",
        "cosh",
        "sinh",
        "tan",
        "erf",
        "erfc",
        "rint",
        "is_finite",
        "is_inf",
    ]
    small, volume = tf.sigmoid(x), tf.reshape(tf.tile(x, [1, 8]), [-1, 2, 3, 4, 1])
    return {name: getattr(tf.math, name)(small + (name == "acosh")) for name in names} | {
        "einsum": tf.einsum("ab,cb,cd->ad", x, x, x),
        "product": tf.math.cumprod(x, 1, exclusive=True, reverse=True),
        "band": tf.linalg.band_part(x, 1, 0),
        "roll": tf.roll(x, [1, -4], [0, 1]),
        "checked": tf.debugging.check_numerics(x, "x"),
        "mask": (x > 0)[None, None, :, 1:],
        "largest": tf.tensor_scatter_nd_max(x, [[0, 1], [0, 1]], [0.5, -0.5]),
        "max_pool": tf.nn.max_pool3d(volume, 2, 2, "SAME"),
        "average_pool": tf.nn.avg_pool3d(volume, 2, 1, "SAME"),
    }


def running_sums(x):
    sums, total = tf.TensorArray(tf.float32, tf.shape(x)[0]), tf.zeros_like(x[0])
    for step in tf.range(tf.shape(x)[0]):
        total += x[step]
        sums = sums.write(step, total)
    return sums.stack()


def main():
    keras.utils.set_random_seed(0)
    layers = keras.layers
    recurrent = [layers.Bidirectional(layers.LSTM(4, return_sequences=True)), layers.GRU(3)]
    export_keras("recurrent", (None, 3), recurrent, noise(5, 7, 3))
    convolutional = [
        layers.Conv2D(4, 3, activation="gelu"),
        layers.BatchNormalization(),
        layers.Dropout(0.5),
        layers.GlobalAveragePooling2D(),
        layers.Dense(4, "selu"),
        layers.Dense(3, "softsign"),
    ]
    export_keras("convolutional", (None, None, 3), convolutional, noise(2, 9, 6, 3))
    counter = Counter()
    signatures = {"add": counter.add, "serving_default": counter.read}
    tf.saved_model.save(counter, FOLDER / "counter", signatures)
    save("tensor_array", running_sums, tf.TensorSpec([None, None]))
    save("unknown_operator", lambda x: tf.linalg.inv(x, adjoint=True) + 1, ROWS)
    save("mapped", lambda x: tf.map_fn(lambda row: tf.math.erf(row) * 2, x), ROWS)
    save("operations", operations, ROWS)
    save("no_rank", lambda x: x * 2, tf.TensorSpec(None))
    save("python", lambda x: tf.py_function(lambda y: y, [x], tf.float32), ROWS)

    def write(x):
        tf.io.write_file(str(FOLDER / "written"), "text")
        return x

    def read(x):
        names = {"tensor_names": ["a"], "shape_and_slices": [""], "dtypes": [tf.float32]}
        return x + tf.raw_ops.RestoreV2(prefix=str(FOLDER / "other"), **names)[0]

    save("writes_a_file", write, ROWS)
    save("reads_a_checkpoint", read, ROWS)
    tf.saved_model.save(tf.Module(), FOLDER / "no_signature")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, [None, 3])
        y = x * tf.compat.v1.get_variable("gain", initializer=[1.0, 2.0, 3.0])
        session.run(tf.compat.v1.global_variables_initializer())
        tf.compat.v1.saved_model.simple_save(session, str(FOLDER / "version_1"), {"x": x}, {"y": y})


main()
