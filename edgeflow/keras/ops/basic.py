"""The arithmetic, reductions and shaping of `keras.ops`."""

from __future__ import annotations

import builtins
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core import convert_to_tensor as _tensor
from edgeflow.core.types import Axes, DTypeLike, ShapeLike, TensorLike
from edgeflow.keras import activations
from edgeflow.keras.activations import (
    elu,
    leaky_relu,
    log_softmax,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softmax,
    softplus,
    tanh,
)
from edgeflow.keras.engine.operation import operation
from edgeflow.keras.engine.symbolic import OPERATORS, KerasTensor
from edgeflow_converter.compose import arrays, products
from edgeflow_converter.ir import Array

__all__ = [
    "abs", "absolute", "add", "all", "any", "arange", "argmax", "argmin", "broadcast_to", "cast",
    "clip", "concatenate", "convert_to_numpy", "convert_to_tensor", "cos", "cumsum", "divide",
    "einsum", "elu", "equal", "exp", "expand_dims", "floor", "gelu", "greater", "greater_equal",
    "leaky_relu", "less", "less_equal", "log", "log_softmax", "logical_and", "logical_not",
    "logical_or", "matmul", "max", "maximum", "mean", "min", "minimum", "multiply", "negative",
    "not_equal", "one_hot", "ones", "ones_like", "pad", "power", "relu", "relu6", "repeat",
    "reshape", "rsqrt", "selu", "shape", "sigmoid", "sign", "silu", "sin", "softmax", "softplus",
    "split", "sqrt", "square", "squeeze", "stack", "stop_gradient", "subtract", "sum", "take",
    "tanh", "tile", "transpose", "where", "zeros", "zeros_like",
]  # fmt: skip


def named(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    """`kinds` are the classes that Keras stores for the operation."""
    function.__name__ = function.__qualname__ = kinds.split()[0].lower()
    return operation(*kinds.split())(function)


def unary(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    return named(kinds, lambda x: function(x))


def _is_float(x: object) -> bool:
    return isinstance(x, float) or (hasattr(x, "dtype") and x.dtype.kind == "f")


def as_float(x: Any) -> TensorLike:
    return ef.cast(x, ef.float32) if hasattr(x, "dtype") and not _is_float(x) else x


def promoted(*operands: Any) -> list[Any]:
    """As in NumPy, integers and bools that meet a float become floats."""
    has_float = builtins.any(map(_is_float, operands))
    return list(map(as_float, operands) if has_float else operands)


def of_floats(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    return unary(kinds, lambda x: function(as_float(_tensor(x))))


def countable(x: TensorLike) -> Tensor:
    """Bools are summed as integers."""
    x = _tensor(x)
    return ef.cast(x, ef.int32) if x.dtype == ef.bool else x


def binary(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    return named(kinds, lambda x1, x2: function(*promoted(x1, x2)))


def reduction(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    def reduce(
        x: TensorLike, axis: Axes | None = None, keepdims: bool = False, initial: None = None
    ) -> Tensor:
        if initial is not None:
            raise ValueError("a reduction takes no initial value")
        return function(x, axis, keepdims=keepdims)

    return named(kinds, reduce)


def _true_divide(x1: Any, x2: Any) -> Tensor:
    return ef.divide(as_float(x1), as_float(x2))


def truth(x: TensorLike) -> Tensor:
    return ef.cast(x, ef.bool)


abs = absolute = unary("Absolute Abs", ef.abs)
negative, sign = unary("Negative", ef.negative), unary("Sign", ef.sign)
square, sqrt = unary("Square", ef.square), of_floats("Sqrt", ef.sqrt)
rsqrt, floor = of_floats("Rsqrt", ef.math.rsqrt), unary("Floor", ef.floor)
exp, log = of_floats("Exp", ef.exp), of_floats("Log", ef.math.log)
sin, cos = of_floats("Sin", ef.sin), of_floats("Cos", ef.cos)
stop_gradient = unary("StopGradient", ef.stop_gradient)
logical_not = unary("LogicalNot", lambda x: ~truth(x))

add, subtract = binary("Add", ef.add), binary("Subtract", ef.subtract)
multiply, divide = binary("Multiply", ef.multiply), binary("Divide TrueDivide", _true_divide)
maximum, minimum = binary("Maximum", ef.maximum), binary("Minimum", ef.minimum)
equal, not_equal = binary("Equal", ef.equal), binary("NotEqual", ef.not_equal)
less, less_equal = binary("Less", ef.less), binary("LessEqual", ef.less_equal)
greater, greater_equal = binary("Greater", ef.greater), binary("GreaterEqual", ef.greater_equal)
power = binary("Power", ef.pow)
matmul = binary("Matmul", lambda a, b: products.matmul(_tensor(a), _tensor(b)))
logical_and = binary("LogicalAnd", lambda a, b: truth(a) & truth(b))
logical_or = binary("LogicalOr", lambda a, b: truth(a) | truth(b))

sum = reduction("Sum", lambda x, *args, **kwargs: ef.reduce_sum(countable(x), *args, **kwargs))
mean = reduction(
    "Mean", lambda x, *args, **kwargs: ef.reduce_mean(as_float(_tensor(x)), *args, **kwargs)
)
max, min = reduction("Max Amax", ef.reduce_max), reduction("Min Amin", ef.reduce_min)
any = reduction("Any", lambda x, *args, **kwargs: ef.reduce_any(truth(x), *args, **kwargs))
all = reduction("All", lambda x, *args, **kwargs: ef.reduce_all(truth(x), *args, **kwargs))


def _extreme_place(kind: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    def place(x: TensorLike, axis: int | None = None, keepdims: bool = False) -> Tensor:
        index = function(ef.reshape(x, [-1]) if axis is None else x, axis or 0, ef.int32)
        if not keepdims:
            return index
        return (
            ef.reshape(index, [1] * _tensor(x).ndim)
            if axis is None
            else ef.expand_dims(index, axis)
        )

    return named(kind, place)


argmax, argmin = _extreme_place("Argmax", ef.argmax), _extreme_place("Argmin", ef.argmin)

cast = named("Cast", lambda x, dtype: ef.cast(x, dtype))
clip = named("Clip", lambda x, x_min, x_max: ef.clip_by_value(*promoted(x, x_min, x_max)))
where = named("Where", lambda condition, x1, x2: ef.where(truth(condition), *promoted(x1, x2)))
reshape = named("Reshape", lambda x, newshape: ef.reshape(x, ef.nest.flatten(newshape)))
transpose = named("Transpose", lambda x, axes=None: ef.transpose(x, axes))
expand_dims = named("ExpandDims", lambda x, axis: ef.expand_dims(x, axis))
squeeze = named("Squeeze", lambda x, axis=None: ef.squeeze(x, axis))
concatenate = named("Concatenate", lambda xs, axis=0: ef.concat(promoted(*xs), axis))
stack = named("Stack", lambda x, axis=0: ef.stack(x, axis))
repeat = named("Repeat", lambda x, repeats, axis=None: ef.repeat(x, repeats, axis))
zeros_like = named("ZerosLike", lambda x, dtype=None: ef.zeros_like(x, dtype))
ones_like = named("OnesLike", lambda x, dtype=None: ef.ones_like(x, dtype))
broadcast_to = named("BroadcastTo", lambda x, shape: ef.broadcast_to(x, shape))
zeros, ones = ef.zeros, ef.ones


@functools.wraps(activations.gelu)
def gelu(x: TensorLike, *args: bool, **kwargs: bool) -> Tensor:
    if not args and not kwargs:
        warnings.warn(
            "keras.ops.gelu is exact by default here, and approximate in Keras. Pass approximate= "
            "to say which you mean.",
            stacklevel=2,
        )
    return activations.gelu(x, *args, **kwargs)


@operation("Cumsum")
def cumsum(x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    x = countable(x) if dtype is None else ef.cast(x, dtype)
    return ef.cumsum(ef.reshape(x, [-1]), 0) if axis is None else ef.cumsum(x, axis)


@operation("Tile")
def tile(x: TensorLike, repeats: ShapeLike) -> Tensor:
    """As in NumPy, the counts are those of the last axes."""
    x = _tensor(x)
    if ef.is_tensor(repeats):
        return ef.tile(x, repeats)
    counts = ef.nest.flatten(repeats)
    x = arrays.expand_dims(x, *range(len(counts) - x.ndim))
    return ef.tile(x, [1] * (x.ndim - len(counts)) + counts)


@operation("GetItem")
def get_item(x: Any, key: Any) -> Tensor:
    # A file stores a tuple of indices as a list.
    return x[tuple(key) if isinstance(key, list) else key]


@operation("ConvertToTensor")
def convert_to_tensor(x: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    return _tensor(x) if dtype is None else ef.cast(x, dtype)


def convert_to_numpy(x: TensorLike) -> Array:
    return _tensor(x).numpy()


def shape(x: Any) -> tuple[Any, ...]:
    """Integers where sizes are fixed, and scalar tensors where they are free."""
    return tuple(x.shape if isinstance(x, KerasTensor) else arrays.sizes(_tensor(x)))


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: DTypeLike | None = None) -> Tensor:
    return ef.range(start, stop, step, dtype=dtype)


@operation("Take")
def take(x: TensorLike, indices: TensorLike, axis: int | None = None) -> Tensor:
    return ef.gather(ef.reshape(x, [-1]) if axis is None else x, indices, axis=axis or 0)


@operation("OneHot")
def one_hot(
    x: TensorLike, num_classes: int, axis: int = -1, dtype: DTypeLike | None = None
) -> Tensor:
    return ef.one_hot(ef.cast(x, ef.int64), num_classes, axis=axis, dtype=dtype or ef.float32)


@operation("Split")
def split(x: TensorLike, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    if isinstance(indices_or_sections, int):
        return ef.split(x, indices_or_sections, axis)
    bounds = zip([0, *indices_or_sections], [*indices_or_sections, arrays.END], strict=True)
    return [arrays.slice_axis(_tensor(x), axis, start, end) for start, end in bounds]


@operation("Pad")
def pad(
    x: TensorLike, pad_width: Any, mode: str = "constant", constant_values: Any = None
) -> Tensor:
    return ef.pad(x, pad_width, mode.upper(), constant_values or 0)


@operation("Einsum")
def einsum(*operands: Any, subscripts: str | None = None) -> Tensor:
    """The equation comes first."""
    return ef.einsum(*operands) if subscripts is None else ef.einsum(subscripts, *operands)


OPERATORS.update({name: globals()[name] for name in (*__all__, "get_item")})
