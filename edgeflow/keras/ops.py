"""The everyday functions of `keras.ops`, which have NumPy's names and also take placeholders."""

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


def _named(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    """`kinds` are the classes that Keras stores for the operation."""
    function.__name__ = function.__qualname__ = kinds.split()[0].lower()
    return operation(*kinds.split())(function)


def _unary(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    return _named(kinds, lambda x: function(x))


def _is_float(x: object) -> bool:
    return isinstance(x, float) or (hasattr(x, "dtype") and x.dtype.kind == "f")


def _as_float(x: Any) -> TensorLike:
    return ef.cast(x, ef.float32) if hasattr(x, "dtype") and not _is_float(x) else x


def _promoted(*operands: Any) -> list[Any]:
    """As in NumPy, integers and bools that meet a float become floats."""
    has_float = builtins.any(map(_is_float, operands))
    return list(map(_as_float, operands) if has_float else operands)


def _of_floats(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    return _unary(kinds, lambda x: function(_as_float(_tensor(x))))


def _countable(x: TensorLike) -> Tensor:
    """Bools are summed as integers."""
    x = _tensor(x)
    return ef.cast(x, ef.int32) if x.dtype == ef.bool else x


def _binary(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    return _named(kinds, lambda x1, x2: function(*_promoted(x1, x2)))


def _reduction(kinds: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    def reduce(
        x: TensorLike, axis: Axes | None = None, keepdims: bool = False, initial: None = None
    ) -> Tensor:
        if initial is not None:
            raise ValueError("a reduction takes no initial value")
        return function(x, axis, keepdims=keepdims)

    return _named(kinds, reduce)


def _true_divide(x1: Any, x2: Any) -> Tensor:
    return ef.divide(_as_float(x1), _as_float(x2))


def _truth(x: TensorLike) -> Tensor:
    return ef.cast(x, ef.bool)


abs = absolute = _unary("Absolute Abs", ef.abs)
negative, sign = _unary("Negative", ef.negative), _unary("Sign", ef.sign)
square, sqrt = _unary("Square", ef.square), _of_floats("Sqrt", ef.sqrt)
rsqrt, floor = _of_floats("Rsqrt", ef.math.rsqrt), _unary("Floor", ef.floor)
exp, log = _of_floats("Exp", ef.exp), _of_floats("Log", ef.math.log)
sin, cos = _of_floats("Sin", ef.sin), _of_floats("Cos", ef.cos)
stop_gradient = _unary("StopGradient", ef.stop_gradient)
logical_not = _unary("LogicalNot", lambda x: ~_truth(x))

add, subtract = _binary("Add", ef.add), _binary("Subtract", ef.subtract)
multiply, divide = _binary("Multiply", ef.multiply), _binary("Divide TrueDivide", _true_divide)
maximum, minimum = _binary("Maximum", ef.maximum), _binary("Minimum", ef.minimum)
equal, not_equal = _binary("Equal", ef.equal), _binary("NotEqual", ef.not_equal)
less, less_equal = _binary("Less", ef.less), _binary("LessEqual", ef.less_equal)
greater, greater_equal = _binary("Greater", ef.greater), _binary("GreaterEqual", ef.greater_equal)
power = _binary("Power", ef.pow)
matmul = _binary("Matmul", lambda a, b: products.matmul(_tensor(a), _tensor(b)))
logical_and = _binary("LogicalAnd", lambda a, b: _truth(a) & _truth(b))
logical_or = _binary("LogicalOr", lambda a, b: _truth(a) | _truth(b))

sum = _reduction("Sum", lambda x, *args, **kwargs: ef.reduce_sum(_countable(x), *args, **kwargs))
mean = _reduction(
    "Mean", lambda x, *args, **kwargs: ef.reduce_mean(_as_float(_tensor(x)), *args, **kwargs)
)
max, min = _reduction("Max Amax", ef.reduce_max), _reduction("Min Amin", ef.reduce_min)
any = _reduction("Any", lambda x, *args, **kwargs: ef.reduce_any(_truth(x), *args, **kwargs))
all = _reduction("All", lambda x, *args, **kwargs: ef.reduce_all(_truth(x), *args, **kwargs))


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

    return _named(kind, place)


argmax, argmin = _extreme_place("Argmax", ef.argmax), _extreme_place("Argmin", ef.argmin)

cast = _named("Cast", lambda x, dtype: ef.cast(x, dtype))
clip = _named("Clip", lambda x, x_min, x_max: ef.clip_by_value(*_promoted(x, x_min, x_max)))
where = _named("Where", lambda condition, x1, x2: ef.where(_truth(condition), *_promoted(x1, x2)))
reshape = _named("Reshape", lambda x, newshape: ef.reshape(x, ef.nest.flatten(newshape)))
transpose = _named("Transpose", lambda x, axes=None: ef.transpose(x, axes))
expand_dims = _named("ExpandDims", lambda x, axis: ef.expand_dims(x, axis))
squeeze = _named("Squeeze", lambda x, axis=None: ef.squeeze(x, axis))
concatenate = _named("Concatenate", lambda xs, axis=0: ef.concat(_promoted(*xs), axis))
stack = _named("Stack", lambda x, axis=0: ef.stack(x, axis))
repeat = _named("Repeat", lambda x, repeats, axis=None: ef.repeat(x, repeats, axis))
zeros_like = _named("ZerosLike", lambda x, dtype=None: ef.zeros_like(x, dtype))
ones_like = _named("OnesLike", lambda x, dtype=None: ef.ones_like(x, dtype))
broadcast_to = _named("BroadcastTo", lambda x, shape: ef.broadcast_to(x, shape))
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
    x = _countable(x) if dtype is None else ef.cast(x, dtype)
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
