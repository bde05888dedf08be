"""Tensor: an array that is computed at once, or a value of the graph that is being traced."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from types import EllipsisType
from typing import Any, ClassVar, TypeAlias

import numpy as np

from edgeflow.core import eager_runtime, native, nest
from edgeflow.core.element_types import SHOWN
from edgeflow.core.frames import Body, ControlFlowError, Frame, Trace, current, entered
from edgeflow.core.location import located, short_location
from edgeflow.core.shapes import TensorShape, as_dtype
from edgeflow.core.subscripts import IndexEntry, Selector, subscript
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, products
from edgeflow_converter.compose import math as composed
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import (
    Array,
    DType,
    Graph,
    Operand,
    Primitive,
    Symbol,
    TensorType,
    Value,
    dims,
)
from edgeflow_converter.ir import constant as constant_value
from edgeflow_converter.ir.evaluate import constant_of
from edgeflow_converter.ir.types import INT64
from edgeflow_converter.ir.value import current_layer, layer

_IndexPart: TypeAlias = TensorLike | slice | EllipsisType | None
Index: TypeAlias = _IndexPart | tuple[_IndexPart, ...]


class AssignmentInBodyError(TypeError):
    """A body assigned variables that its loop or branch does not carry."""

    def __init__(self, variables: Sequence[Any]) -> None:
        names = ", ".join(variable.name for variable in variables)
        super().__init__(f"this body cannot assign {names}: use ef.cond, ef.while_loop or ef.scan")
        self.variables = variables


Binary: TypeAlias = Callable[["Tensor", "Tensor"], Operand]


def _operator(function: Binary, *, swapped: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Tensor:
        return operand(function(*(alike(other, self) if swapped else alike(self, other))))

    return method


def _equality(function: Binary) -> Callable[[Tensor, object], Tensor]:
    """Against what is not numeric, such as None, Python compares by identity."""
    compare = _operator(function)

    def method(self: Tensor, other: object) -> Tensor:
        numeric = Operand | np.ndarray | np.generic | int | float | list | tuple | Symbol
        return compare(self, other) if isinstance(other, numeric) else NotImplemented

    return method


def true_divide(x: Tensor, y: Tensor) -> Tensor:
    """Integers give floats, of TensorFlow's widths."""
    if x.dtype.kind in "iu" and x.dtype == y.dtype:
        wide = np.dtype(np.float32 if x.dtype.itemsize <= 2 else np.float64)
        x, y = arrays.cast(x, wide), arrays.cast(y, wide)
    return p.divide(x, y)


def power(x: Tensor, y: Tensor) -> Tensor:
    """Squares, which are common, are exact and quick as products."""
    exponent = y.graph_value.array
    square = exponent is not None and not exponent.shape and exponent == 2 and x.dtype == y.dtype
    return x * x if square and not current.frame.tracks(y.graph_value) else p.power(x, y)


class Tensor(Operand):
    """An immutable array. Make one with `constant` or `convert_to_tensor`."""

    priority: ClassVar[int] = 1
    __array_priority__ = 100

    def __init__(self, value: Value, frame: Frame | None = None) -> None:
        self.graph_value = value
        self.frame = frame if value.array is None else None

    @property
    def device(self) -> str:
        """In TensorFlow's spelling. A tensor's elements are always in the host's memory."""
        return "/job:localhost/replica:0/task:0/device:CPU:0"

    @property
    def dtype(self) -> DType:
        return SHOWN[self.graph_value.type.dtype]

    @property
    def shape(self) -> TensorShape:
        shape = self.graph_value.type.shape
        if isinstance(self.frame, Trace):
            for axis, size in enumerate(shape):
                if isinstance(size, Symbol):
                    self.frame.sizes.setdefault(size, (self, axis))
        return TensorShape(shape)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Sequence[int | None] | None) -> None:
        """Checks the sizes that are known. To fix free ones, use `ensure_shape`."""
        if not self.shape.is_compatible_with(shape):
            raise ValueError(located(f"the shape {self.shape} is not {TensorShape(shape)}"))

    @property
    def contents(self) -> Array | None:
        return self.read().graph_value.contents

    def read(self) -> Tensor:
        """The tensor itself; for a variable, its present value."""
        return self

    @property
    def known(self) -> Array | None:
        """The elements, unless they depend on a traced function's arguments or variables."""
        return constant_of(self.read().graph_value)

    def _elements(self, wanted_for: str, advice: str, error: type[TypeError] = TypeError) -> Array:
        if (array := self.known) is None:
            message = f"{wanted_for} needs the value of {self!r}, which is being traced. {advice}"
            raise error(located(message))
        return array

    @property
    def array(self) -> Array:
        """The elements, not copied: they must not be changed."""
        advice = "Use edgeflow's functions on it, or return it from the ef.function."
        return self._elements("NumPy or Python", advice)

    def numpy(self) -> Any:
        return self.array.copy()[()]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        view = self.array.view()
        view.flags.writeable = False
        return np.array(view, dtype, copy=copy)

    def __bool__(self) -> bool:
        advice = "Use ef.cond, ef.where or ef.while_loop, or ef.logical_and and ef.logical_or."
        return bool(
            self._elements("A Python `if`, `while`, `and`, `or` or `not`", advice, ControlFlowError)
        )

    def __int__(self) -> int:
        return int(self.array.item())

    def __float__(self) -> float:
        return float(self.array.item())

    def __index__(self) -> int:
        advice = "For a loop of traced length, use ef.while_loop."
        return operator.index(self._elements("A Python index or `range`", advice, ControlFlowError))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar tensor has no length")
        if not isinstance(length := self.shape[0], int):
            raise ControlFlowError(located(f"{self!r} has a free length: use ef.shape or ef.scan"))
        return length

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Index) -> Tensor:
        entries = index if isinstance(index, tuple) else (index,)
        return subscript(self.read(), [_index_entry(entry) for entry in entries])

    def __format__(self, specification: str) -> str:
        """The value alone, as in TensorFlow. A traced tensor and a variable describe themselves."""
        if specification:
            return format(self.array[()], specification)
        return format(self.array) if self._formats_as_value() else repr(self)

    def _formats_as_value(self) -> bool:
        return self.graph_value.array is not None

    def __repr__(self) -> str:
        if self.graph_value.array is None:
            return f"Tensor(shape={self.shape}, dtype={self.dtype.name})"
        return f"Tensor({self.graph_value.array}, shape={self.shape}, dtype={self.dtype.name})"

    def __reduce__(self) -> tuple[Any, ...]:
        return constant, (self.array,)

    def ref(self) -> int:
        """A key that compares by identity."""
        return id(self)

    __hash__ = object.__hash__
    __eq__ = _equality(p.equal)  # type: ignore[assignment]
    __ne__ = _equality(composed.not_equal)  # type: ignore[assignment]
    __add__, __radd__ = _operator(p.add), _operator(p.add, swapped=True)
    __sub__, __rsub__ = _operator(p.subtract), _operator(p.subtract, swapped=True)
    __mul__, __rmul__ = _operator(p.multiply), _operator(p.multiply, swapped=True)
    __truediv__, __rtruediv__ = _operator(true_divide), _operator(true_divide, swapped=True)
    __floordiv__ = _operator(composed.floor_divide)
    __rfloordiv__ = _operator(composed.floor_divide, swapped=True)
    __mod__ = _operator(composed.floor_modulo)
    __rmod__ = _operator(composed.floor_modulo, swapped=True)
    __pow__, __rpow__ = _operator(power), _operator(power, swapped=True)
    __matmul__, __rmatmul__ = _operator(products.matmul), _operator(products.matmul, swapped=True)
    __lt__, __le__ = _operator(p.less), _operator(p.less_equal)
    __gt__ = _operator(lambda x, y: p.less(y, x))
    __ge__ = _operator(lambda x, y: p.less_equal(y, x))

    def __pos__(self) -> Tensor:
        return self.read()

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Tensor | Array:
        """`array + tensor` gives a tensor. NumPy's other functions give arrays."""
        reflected = _REFLECTED.get(ufunc.__name__)
        if reflected and method == "__call__" and not options and inputs[-1] is self:
            return getattr(self, reflected)(inputs[0])
        plain = (x.array if isinstance(x, Tensor) else x for x in inputs)
        return getattr(ufunc, method)(*plain, **options)

    @classmethod
    def bind(
        cls, primitive: Primitive, operands: Sequence[Any], attributes: Mapping[str, Any]
    ) -> tuple[Tensor, ...]:
        frame = current.frame
        tensors = [None if x is None else _tensor_of(x) for x in operands]
        if frame.interceptor:
            tensors = frame.interceptor(primitive, tensors, attributes)
        values = [None if x is None else frame.admit(x) for x in tensors]
        try:
            outputs = _apply(frame, primitive, values, attributes)
        except OperandError as error:
            place = f'in "{current_layer()}": ' if current_layer() else ""
            raise OperandError(located(f"{place}{error}")) from None
        results = tuple(Tensor(value, frame) for value in outputs)
        for tape in frame.tapes:
            tape.record(primitive, tensors, attributes, results)
        return results

    @classmethod
    def trace(
        cls, function: Callable[..., Sequence[Any]], parameters: Sequence[TensorType]
    ) -> tuple[Graph, list[Any]]:
        body = Body(current.frame)
        inputs = [Value(type) for type in parameters]
        with entered(body):
            results = function(*(Tensor(value, body) for value in inputs))
            outputs = tuple(body.admit(_tensor_of(y)) for y in results)
        if body.assigned:
            raise AssignmentInBodyError(list(body.assigned))
        captured = body.captured.values()
        graph = Graph((*inputs, *(inner for _, inner in captured)), outputs)
        return graph, [outer for outer, _ in captured]


_REFLECTED = {
    "add": "__radd__", "subtract": "__rsub__", "multiply": "__rmul__", "divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__", "remainder": "__rmod__", "power": "__rpow__",
    "matmul": "__rmatmul__", "less": "__gt__", "less_equal": "__ge__", "greater": "__lt__",
    "greater_equal": "__le__", "equal": "__eq__", "not_equal": "__ne__",
    "bitwise_and": "__rand__", "bitwise_or": "__ror__", "bitwise_xor": "__rxor__",
}  # fmt: skip


def _tensor_of(operand: Operand | Array) -> Tensor:
    if isinstance(operand, Tensor):
        return operand.read()
    value = constant_value(operand)
    # A function of `compose` that was given only arrays returns a graph value: evaluate it.
    return Tensor(value if value.array is not None else constant_value(constant_of(value)))


def _apply(
    frame: Frame, primitive: Primitive, values: list[Value | None], attributes: Mapping[str, Any]
) -> Sequence[Value]:
    # Constant folding would use NumPy, whose rounding varies, so the runtime computes this now.
    if frame.same_bits and native.rounds_its_own_way(primitive, values):
        known = [None if x is None else constant_of(x) for x in values]
        if all(x is None or array is not None for x, array in zip(values, known, strict=True)):
            primitive.infer(values, attributes)
            return list(map(constant_value, native.evaluate_natively(primitive, known, attributes)))
    if frame.traced:
        with nullcontext() if current_layer() else layer(short_location()):
            return Value.bind(primitive, values, attributes)
    primitive.infer(values, attributes)
    given = [None if x is None else x.array for x in values]
    results = eager_runtime.evaluate(primitive, given, attributes)
    return [constant_value(y) for y in results]


def _measured(size: Symbol) -> Size:
    """A free size from some tensor's shape, as an int64 scalar."""
    known: dict[Symbol, tuple[Tensor, int]] = {}
    for frame in current.frame.lineage():
        if isinstance(frame, Trace):
            known |= frame.sizes
    if size in known:
        return arrays.size(*known[size])
    total: Size = 0
    for atoms, factor in size.terms:
        parts = [Symbol((((atom,), 1),)) for atom in atoms]
        if not all(part in known for part in parts):
            raise TypeError(located(f"the size {size} is not known here: use ef.shape(x)[axis]"))
        total = total + arrays.size_product([factor, *map(_measured, parts)])
    return total


def _array_of(value: TensorLike, dtype: DType | None) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(located(f"numbers or bools are needed here, not {value!r:.60}"))
    # A copy, since its owner may change an array that a tensor or a tape still needs.
    array = array.astype(array.dtype.newbyteorder("="), order="C")
    if dtype is None:
        if _has_own_dtype(value):
            return array
        if array.dtype.kind == "f":
            return array.astype(np.float32)
        narrow = array.astype(np.int32)
        return narrow if array.dtype.kind == "i" and np.array_equal(narrow, array) else array
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, copy=False)
    if dtype.kind != "f" and converted is not array and not np.array_equal(converted, array):
        raise TypeError(located(f"{value!r:.60} is not a value of {dtype.name}: use ef.cast"))
    return converted


def _has_own_dtype(value: object) -> bool:
    """Whether it is an array, or a nested list whose first item is one."""
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return hasattr(value, "dtype")


def holds_tensors(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_tensors, value))
    return isinstance(value, Operand | Symbol)


def operand(value: TensorLike, dtype: DType | None = None) -> Tensor:
    """A tensor as it is, or anything else as a tensor of `dtype`."""
    if isinstance(value, Operand):
        return _tensor_of(value)
    if isinstance(value, Symbol):
        size = operand(_measured(value), np.dtype(np.int64))
        return arrays.cast(size, np.int32 if dtype is None else dtype)
    if isinstance(value, list | tuple) and holds_tensors(value):
        shared = next((x.dtype for x in nest.flatten(value) if isinstance(x, Operand)), dtype)
        return operand(arrays.stack([operand(item, shared) for item in value]))
    return Tensor(constant_value(_array_of(value, dtype)))


def alike(*values: TensorLike) -> list[Tensor]:
    """Operands of one type: that of the first tensor, else of the first array, else the widest."""
    for kind in Operand, np.ndarray | np.generic:
        for value in values:
            if isinstance(value, kind):  # type: ignore[arg-type]
                return [operand(x, value.dtype) for x in values]
    tensors = [operand(x) for x in values]
    dtype = next((x.dtype for x in tensors if x.dtype.kind == "f"), tensors[0].dtype)
    return [
        x if x.dtype == dtype else operand(y, dtype) for x, y in zip(tensors, values, strict=True)
    ]


def as_size(value: TensorLike | None) -> Size:
    """An int where the value is known, else an int64 scalar."""
    if value is None:
        raise TypeError(located("None is not a size: take a free one from ef.shape(x)"))
    if isinstance(value, int | np.integer):
        return int(value)
    tensor = operand(value, INT64)
    if tensor.dtype.kind not in "iu" or tensor.shape.num_elements() != 1:
        raise TypeError(located(f"a size is one integer, not {tensor!r}"))
    tensor = arrays.cast(arrays.reshape(tensor, []) if tensor.ndim else tensor, INT64)
    return tensor if tensor.graph_value.array is None else int(tensor)


def _index_entry(entry: _IndexPart) -> IndexEntry[Tensor]:
    if entry is None or isinstance(entry, EllipsisType):
        return entry
    if isinstance(entry, slice):
        bounds = entry.start, entry.stop, entry.step
        return slice(*(None if bound is None else as_size(bound) for bound in bounds))
    tensor = operand(entry)
    return Selector(tensor, tensor.graph_value.array)


def convert_to_tensor(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Python floats become float32 and ints int32. Arrays keep their type, and are copied."""
    wanted = dtype_hint if dtype is None else dtype
    tensor = operand(value, None if wanted is None else as_dtype(wanted))
    if dtype is not None and tensor.dtype != as_dtype(dtype):
        raise TypeError(located(f"{tensor!r} is not of type {as_dtype(dtype).name}: use ef.cast"))
    return tensor


def constant(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    shape: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    tensor = convert_to_tensor(value, dtype)
    if shape is None:
        return tensor
    sizes = list(TensorShape(shape))
    if dims.product(tensor.shape) == 1:
        return operand(arrays.broadcast(arrays.reshape(tensor, []), sizes))
    return operand(p.reshape(tensor, np.array(sizes, np.int64)))
