"""Statements about types, assertions and devices that hold on TensorFlow and on edgeflow alike.

python tests/support/tensorflow_checks.py     # with TensorFlow and no GPU: confirms them there
"""

import numpy as np

# The assertion's name, arguments that pass, and arguments that fail.
ASSERTIONS = [
    ("assert_equal", ([1, 1], 1), ([1, 2], 1)),
    ("assert_none_equal", ([0, 2], 1), ([1, 2], 1)),
    ("assert_less", ([0, 1], 2), ([1, 2], 2)),
    ("assert_less_equal", ([1, 2], 2), ([1, 3], 2)),
    ("assert_greater", ([3, 4], 2), ([2, 3], 2)),
    ("assert_greater_equal", ([2.0, 3.0], 2.0), ([np.nan, 3.0], 2.0)),
    ("assert_positive", ([1, 2],), ([0, 2],)),
    ("assert_negative", ([-1, -2],), ([0, -2],)),
    ("assert_non_negative", ([0.0, 2.0],), ([-1.0, 2.0],)),
    ("assert_non_positive", ([0, -2],), ([1, -2],)),
    ("assert_near", ([1.000002], 1.0), ([1.000003], 1.0)),
    ("assert_near", ([10.9], 10.0, 0.1, 0.0), ([11.1], 10.0, 0.1, 0.0)),
    ("assert_rank", ([1], 1), ([1], 2)),
    ("assert_rank_at_least", ([[1]], 1), ([1], 2)),
    ("check_numerics", ([1.0], "x"), ([np.nan], "x")),
    ("assert_all_finite", ([1.0], "x"), ([np.inf], "x")),
    ("Assert", (True, ["x", 1]), (False, ["x", 1])),
]

# Shapes, the patterns for them, and whether they fit.
SHAPES = [
    ([(2, 3), (3,)], [("n", "d"), ("d",)], True),
    ([(2, 3), (2,)], [("n", "d"), ("d",)], False),
    ([(2, 3)], [(None, 3)], True),
    ([(2, 3)], [(".", 4)], False),
    ([(2, 3)], [("n",)], False),
    ([(4, 2, 3), (3,)], [(..., "d"), ("*", "d")], True),
    ([(4, 2, 3)], [(..., 2)], False),
    ([(), (1,)], [(1,), ()], True),
]

# What each function gives.
VALUES = {
    "limits": (
        lambda tf: [tf.int32.max, tf.int8.min, tf.uint8.max, tf.float16.max, tf.float32.min],
        [2**31 - 1, -128, 255, 65504, -(2 - 2**-23) * 2**127],
    ),
    "kinds": (
        lambda tf: [
            (x.is_floating, x.is_integer, x.is_unsigned, x.is_bool, x.name, x.as_numpy_dtype)
            for x in (tf.half, tf.dtypes.int64, tf.uint8, tf.bool, tf.string)
        ],
        [
            (True, False, False, False, "float16", np.float16),
            (False, True, False, False, "int64", np.int64),
            (False, True, True, False, "uint8", np.uint8),
            (False, False, False, True, "bool", np.bool_),
            (False, False, False, False, "string", object),
        ],
    ),
    "types of tensors": (
        lambda tf: [
            tf.constant([1]).dtype.max,
            tf.Variable(1.0).dtype.is_floating,
            tf.TensorSpec([], tf.double).dtype.size,
            tf.constant("a").dtype.name,
            tf.constant(1.0).dtype is tf.float32,
            isinstance(tf.ones(1).dtype, tf.DType),
            tf.as_dtype(np.int16).min,
            tf.dtypes.cast([1.5], tf.int32).dtype.base_dtype == "int32",
        ],
        [2**31 - 1, True, 8, "string", True, True, -32768, True],
    ),
    "unknown rank": (
        lambda tf: [
            tf.TensorSpec(None).shape.rank,
            str(tf.TensorShape(None)),
            tf.TensorSpec(None).is_compatible_with(tf.ones((2, 3))),
            tf.TensorSpec(None, tf.int32).is_compatible_with(tf.ones(2)),
            tf.TensorShape([2]).is_compatible_with(None),
            tf.TensorSpec(None) == tf.TensorSpec(None),
            tf.TensorSpec(None) == tf.TensorSpec([]),
            tf.TensorShape(None).is_fully_defined(),
        ],
        [None, "<unknown>", True, False, True, True, False, False],
    ),
    "devices": (
        lambda tf: [
            tf.config.set_visible_devices([], "GPU"),
            tf.config.set_soft_device_placement(True),
            tf.config.experimental.list_physical_devices("GPU"),
            [tuple(device) for device in tf.config.list_logical_devices()],
            [device.name for device in tf.config.get_visible_devices()],
            tf.test.is_gpu_available(),
            tf.test.gpu_device_name(),
            tf.test.is_built_with_cuda(),
        ],
        [None, None, [], [("/device:CPU:0", "CPU")], ["/physical_device:CPU:0"], False, "", False],
    ),
}


def passes(tf, check, *arguments):
    try:
        check(*arguments)
    except (ValueError, tf.errors.InvalidArgumentError):
        return False
    return True


if __name__ == "__main__":
    import tensorflow as tf

    for name, (values, expected) in VALUES.items():
        assert values(tf) == expected, (name, values(tf))
    for name, good, bad in ASSERTIONS:
        check = getattr(tf.debugging, name)
        assert passes(tf, check, *good) and not passes(tf, check, *bad), name
    for shapes, patterns, fits in SHAPES:
        pairs = list(zip(map(tf.ones, shapes), patterns, strict=True))
        assert passes(tf, tf.debugging.assert_shapes, pairs) == fits, patterns
