"""The array functions of `keras.backend`, in which older programs write losses and layers.

They are for tensors, as TensorFlow's are. Their defaults are not always those of `keras.ops`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import edgeflow as ef
from edgeflow.core import Tensor, convert_to_tensor
from edgeflow.core.types import Axes, DTypeLike, ShapeLike, TensorLike

__all__ = [
    "abs", "argmax", "cast", "clip", "concatenate", "constant", "dot", "equal", "exp",
    "expand_dims", "flatten", "greater", "int_shape", "l2_normalize", "less", "log", "max",
    "maximum", "mean", "min", "minimum", "not_equal", "ones_like", "pow", "random_normal",
    "reshape", "round", "shape", "sigmoid", "softmax", "sqrt", "square", "squeeze", "std", "sum",
    "tanh", "zeros_like",
]  # fmt: skip

abs, exp, log, round, square = ef.abs, ef.exp, ef.math.log, ef.round, ef.square
sigmoid, softmax, tanh, l2_normalize = ef.sigmoid, ef.nn.softmax, ef.tanh, ef.math.l2_normalize
equal, not_equal, greater, less = ef.equal, ef.not_equal, ef.greater, ef.less
maximum, minimum, pow = ef.maximum, ef.minimum, ef.pow
cast, reshape, shape, squeeze = ef.cast, ef.reshape, ef.shape, ef.squeeze
ones_like, zeros_like = ef.ones_like, ef.zeros_like
max, min, sum = ef.reduce_max, ef.reduce_min, ef.reduce_sum


def _also_of_bools(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduced(x: TensorLike, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
        x = convert_to_tensor(x)
        return reduce(ef.cast(x, ef.float32) if x.dtype == ef.bool else x, axis, keepdims)

    return reduced


mean, std = _also_of_bools(ef.reduce_mean), _also_of_bools(ef.math.reduce_std)


def sqrt(x: TensorLike) -> Tensor:
    """0 for a negative number."""
    return ef.sqrt(ef.maximum(x, 0))


def clip(x: TensorLike, min_value: TensorLike | None, max_value: TensorLike | None) -> Tensor:
    """The lower bound wins if the two cross."""
    x = convert_to_tensor(x) if max_value is None else ef.minimum(x, max_value)
    return x if min_value is None else ef.maximum(x, min_value)


def dot(x: TensorLike, y: TensorLike) -> Tensor:
    """As NumPy's: over the last axis of `x` and the last but one of `y`."""
    return ef.tensordot(x, y, [[-1], [-2]])


def argmax(x: TensorLike, axis: int = -1) -> Tensor:
    return ef.argmax(x, axis)


def concatenate(tensors: Sequence[TensorLike], axis: int = -1) -> Tensor:
    return ef.concat(tensors, axis)


def expand_dims(x: TensorLike, axis: int = -1) -> Tensor:
    return ef.expand_dims(x, axis)


def flatten(x: TensorLike) -> Tensor:
    return ef.reshape(x, [-1])


def int_shape(x: Tensor) -> tuple[int | None, ...]:
    """Also of a `keras.Input`."""
    return tuple(size if isinstance(size, int) else None for size in x.shape)


def constant(
    value: TensorLike, dtype: DTypeLike | None = None, shape: Sequence[int] | None = None
) -> Tensor:
    return ef.constant(value, dtype or ef.float32, shape)


def random_normal(
    shape: ShapeLike,
    mean: float = 0.0,
    stddev: float = 1.0,
    dtype: DTypeLike | None = None,
    seed: int | None = None,
) -> Tensor:
    return ef.random.normal(shape, mean, stddev, dtype or ef.float32, seed)
