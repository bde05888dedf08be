"""Small programs with the everyday names of Keras. Each takes the package as `tf`.

python tests/support/keras_everyday_programs.py     # with TensorFlow: records what it gives
"""

import gzip
import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

RECORDED = Path(__file__).parents[1] / "keras" / "recorded" / "everyday.json.gz"
_random = np.random.RandomState(0)
FLOATS = _random.uniform(0.1, 0.9, (2, 3, 4)).astype(np.float32)
INTEGERS = _random.permutation(12).reshape(3, 4).astype(np.int32) - 4
PLACES = _random.randint(0, 3, (2, 5, 1)).astype(np.int32)

_OF_ONE_ARRAY = """tan ceil sinh cosh arcsin arccos arctan erf log1p expm1 log2 log10 reciprocal
    ravel amax amin var std logsumexp sort argsort prod cumprod round flip tril triu array size
    unstack ndim"""
IMAGES = _random.rand(2, 5, 7, 2).astype(np.float32)
_ODD = np.float32([1, np.nan, -np.inf])
# The name of a function of `keras.ops`, and the arguments of each call.
CALLS = {name: [(FLOATS,)] for name in _OF_ONE_ARRAY.split()}
CALLS |= {name: [(_ODD,)] for name in ("isnan", "isinf", "isfinite")}
for _name, _calls in {
    "var": [(INTEGERS, 1, True)],
    "std": [(FLOATS, (0, 2))],
    "logsumexp": [(FLOATS, -1, True)],
    "sort": [(INTEGERS, 0)],
    "argsort": [(INTEGERS, 0), (INTEGERS, None)],
    "prod": [(INTEGERS, 1, True)],
    "cumprod": [(INTEGERS, 1)],
    "round": [(FLOATS, 2), (INTEGERS,), (INTEGERS * 7, -1)],
    "flip": [(FLOATS, 1)],
    "tril": [(INTEGERS, -1)],
    "triu": [(INTEGERS, 2)],
    "array": [([1, 2],), ([1, 2], "float32")],
    "mod": [(INTEGERS, 3), (FLOATS, 0.25)],
    "floor_divide": [(INTEGERS, 3)],
    "true_divide": [(INTEGERS, 8)],
    "arctan2": [(FLOATS, -FLOATS[0])],
    "divide_no_nan": [(FLOATS, np.float32([0, 1, 2, 0]))],
    "outer": [(INTEGERS[0], FLOATS[0])],
    "dot": [(FLOATS, FLOATS[0].T), (FLOATS, FLOATS[0, 0]), (FLOATS[0].T, FLOATS), (FLOATS, 2.0)],
    "tensordot": [(FLOATS, FLOATS[0]), (FLOATS, FLOATS[0].T, 1)],
    "swapaxes": [(FLOATS, 0, -1)],
    "moveaxis": [(FLOATS, 0, -1), (FLOATS, (0, 1), (2, 0))],
    "take_along_axis": [(FLOATS, PLACES, 1), (FLOATS[:1], PLACES, 1), (FLOATS, PLACES[0, :, 0])],
    "normalize": [(FLOATS,), (-FLOATS, 0, 1), (FLOATS * 0,)],
    "top_k": [(FLOATS, 2)],
    "tri": [(3,), (2, 4, 1, "int32")],
    "eye": [(3,), (2, 4, 1)],
    "full": [((2, 3), 7), ((2,), 7, "int32")],
    "full_like": [(INTEGERS, 7)],
    "linspace": [(0.0, 1.0, 5), (0.0, 1.0, 4, False)],
    "meshgrid": [(INTEGERS[0], INTEGERS[:, 0])],
}.items():
    CALLS[_name] = CALLS.get(_name, []) + _calls


def _calling(name):
    return lambda tf: [getattr(tf.keras.ops, name)(*arguments) for arguments in CALLS[name]]


def what_steps_are_given(tf):
    """The structure of the batch in each step, for inputs without targets."""
    seen = []

    def step(self, data):
        seen.append(str(tf.nest.map_structure(lambda x: len(x.shape), data)))
        return {"loss": tf.constant(0.0)}

    steps = {"train_step": step, "test_step": step, "call": lambda self, x: x}
    for x in FLOATS, {"a": FLOATS}, (FLOATS, FLOATS[:, 0]):
        model = type("Watcher", (tf.keras.Model,), steps)()
        model.compile("sgd", run_eagerly=True)
        model.fit(x, verbose=0)
        model.evaluate(x, verbose=0)
    return seen


def serialized_and_back(tf):
    keras = tf.keras
    dense = keras.layers.deserialize(keras.layers.serialize(keras.layers.Dense(3, name="a")))
    huber = keras.losses.deserialize(keras.losses.serialize(keras.losses.Huber(0.25)))
    metric = keras.metrics.deserialize(keras.metrics.serialize(keras.metrics.AUC(7)))
    penalty = keras.regularizers.deserialize(keras.regularizers.serialize(keras.regularizers.L1(2)))
    limit = keras.constraints.deserialize(keras.constraints.serialize(keras.constraints.MaxNorm(1)))
    return [
        [dense.name, str(dense.units), str(metric.num_thresholds)],
        [huber(FLOATS, -FLOATS), penalty(FLOATS), limit(FLOATS)],
        keras.initializers.deserialize("ones")((2,)),
        keras.losses.get("bce")(FLOATS, FLOATS),
    ]


def variables(tf):
    made = tf.keras.Variable("ones", shape=(2,), trainable=False, name="made")
    tf.keras.backend.set_value(given := tf.Variable([1.0, 2.0]), [3, 4])
    return [
        [made.numpy(), made.name, made.trainable, tf.keras.Variable(FLOATS).numpy()],
        [tf.keras.backend.get_value(given), given.device],
        [tf.zeros_initializer()((2,)), tf.ones_initializer()((2,), "int32")],
        tf.constant_initializer(3.0)((2,)),
        tf.random_normal_initializer(2.0, 0.0)((2,)),
        tf.random_uniform_initializer(4.0, 4.0)((2,)),
    ]


def images(tf):
    image = tf.keras.ops.image
    return [
        image.resize(IMAGES, (3, 4)),
        image.resize(IMAGES[0], (7, 3), "nearest"),
        image.resize(IMAGES, (2, 2), crop_to_aspect_ratio=True),
        image.resize((IMAGES * 255).astype(np.uint8), (3, 4)),
        image.extract_patches(IMAGES, 2),
        image.extract_patches(IMAGES[0], (2, 3), 1, 2, "same"),
        tf.image.extract_patches(IMAGES, [1, 4, 1, 1], [1, 2, 4, 1], [1, 1, 1, 1], "SAME"),
        tf.image.sobel_edges(tf.constant(IMAGES)),
    ]


def _loaded(tf, name, **options):
    """From a made-up file, in place of the download."""
    random = np.random.RandomState(1)
    texts = np.fromiter((random.randint(1, 20, n % 5 + 1).tolist() for n in range(12)), object)
    x = texts if name == "reuters" else random.rand(610 if options else 10, 2)
    np.savez("stored.npz", x=x, y=np.arange(len(x)))
    load_data = getattr(tf.keras.datasets, name).load_data
    fetcher = "get_file" if tf.__name__ == "tensorflow" else "fetched"
    with mock.patch.object(sys.modules[load_data.__module__], fetcher, return_value="stored.npz"):
        (x_train, y_train), (x_test, y_test) = load_data(**options)
    return [str([list(row) for row in x_train[:20].tolist()]), y_train, len(x_test), y_test]


PROGRAMS = {f"ops.{name}": _calling(name) for name in CALLS} | {
    "what_steps_are_given": what_steps_are_given,
    "serialized_and_back": serialized_and_back,
    "variables": variables,
    "images": images,
    "normalize": lambda tf: tf.keras.utils.normalize(np.float32([[3, 4], [0, 0]])),
    "scatter_sub": lambda tf: tf.tensor_scatter_nd_sub(INTEGERS, [[0, 1], [0, 1]], [2, 3]),
    "reuters": lambda tf: [
        _loaded(tf, "reuters"),
        _loaded(tf, "reuters", num_words=15, skip_top=5, maxlen=5, test_split=0.3, seed=2),
        _loaded(tf, "reuters", num_words=15, start_char=None, oov_char=None),
    ],
    "housing": lambda tf: [
        _loaded(tf, "boston_housing"),
        _loaded(tf, "california_housing", version="small", test_split=0.5),
    ],
}

if __name__ == "__main__":
    import tensorflow
    from tensorflow_programs import plain

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        results = {name: plain(program(tensorflow)) for name, program in PROGRAMS.items()}
        os.chdir(RECORDED.parent)
    RECORDED.write_bytes(gzip.compress(json.dumps(results).encode(), mtime=0))
