"""Tensor: an array that is computed at once, or a value of the graph that is being traced."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar

import numpy as np

from edgeflow.core import native, nest
from edgeflow.core.frames import Body, Frame, Trace, current, entered
from edgeflow.core.location import located, short_location
from edgeflow.core.shapes import TensorShape, as_dtype
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Array, DType, Graph, Operand, Primitive, Symbol, Value, dims
from edgeflow_converter.ir import constant as constant_value
from edgeflow_converter.ir.evaluate import constant_of
from edgeflow_converter.ir.value import current_layer, layer


class AssignmentInBodyError(TypeError):
    """A body assigned variables that its loop or branch does not carry."""

    def __init__(self, variables: Sequence[Any]) -> None:
        names = ", ".join(variable.name for variable in variables)
        super().__init__(f"this body cannot assign {names}: use ef.cond, ef.while_loop or ef.scan")
        self.variables = variables


def _operator(name: str, *, swapped: bool = False) -> Callable[..., Any]:
    def method(self: Tensor, *other: Any) -> Any:
        from edgeflow.ops import elementwise, linalg

        function: Any = linalg.matmul if name == "matmul" else getattr(elementwise, name)
        return function(*other, self) if swapped else function(self, *other)

    return method


def _comparison(name: str) -> Callable[..., Any]:
    compare = _operator(name)

    def method(self: Tensor, other: Any) -> Any:
        numeric = Operand | np.ndarray | np.generic | int | float | list | tuple | Symbol
        return compare(self, other) if isinstance(other, numeric) else NotImplemented

    return method


class Tensor(Operand):
    """An immutable array. Make one with `constant` or `convert_to_tensor`."""

    priority: ClassVar[int] = 1
    __array_priority__ = 100

    def __init__(self, value: Value, frame: Frame | None = None) -> None:
        self.graph_value = value
        self.frame = frame if value.array is None else None

    @property
    def dtype(self) -> DType:
        return self.graph_value.type.dtype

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

    def _elements(self, wanted_for: str, advice: str) -> Array:
        if (array := self.known) is None:
            message = f"{wanted_for} needs the value of {self!r}, which is being traced. {advice}"
            raise TypeError(located(message))
        return array

    @property
    def array(self) -> Array:
        """The elements, not copied: they must not be changed."""
        advice = "Use edgeflow's functions on it, or return it from the ef.function."
        return self._elements("NumPy or Python", advice)

    def numpy(self) -> Any:
        return self.array.copy()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        view = self.array.view()
        view.flags.writeable = False
        return np.array(view, dtype, copy=copy)

    def __bool__(self) -> bool:
        advice = "Use ef.cond, ef.where or ef.while_loop, or ef.logical_and and ef.logical_or."
        return bool(self._elements("A Python `if`, `while`, `and`, `or` or `not`", advice))

    def __int__(self) -> int:
        return int(self.array.item())

    def __float__(self) -> float:
        return float(self.array.item())

    def __index__(self) -> int:
        advice = "For a loop of traced length, use ef.while_loop."
        return operator.index(self._elements("A Python index or `range`", advice))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar tensor has no length")
        if not isinstance(length := self.shape[0], int):
            raise TypeError(located(f"{self!r} has a free length: use ef.shape or ef.scan"))
        return length

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Tensor:
        from edgeflow.ops.indexing import subscript

        return subscript(self.read(), index)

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
    __eq__ = _comparison("equal")
    __ne__ = _comparison("not_equal")
    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", swapped=True)
    __mod__, __rmod__ = _operator("floormod"), _operator("floormod", swapped=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", swapped=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", swapped=True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")

    def __pos__(self) -> Tensor:
        return self.read()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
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
        cls, function: Callable[..., Sequence[Any]], parameters: Sequence[Any]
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


def _tensor_of(operand: Any) -> Tensor:
    if isinstance(operand, Tensor):
        return operand.read()
    value = constant_value(operand)
    # A composition that has not met a tensor yet gives graph values, made of constants.
    return Tensor(value if value.array is not None else constant_value(constant_of(value)))


def _apply(
    frame: Frame, primitive: Primitive, values: list[Value | None], attributes: Mapping[str, Any]
) -> Sequence[Value]:
    # Left in a graph, such a node would be folded with NumPy.
    if frame.same_bits and native.rounds_its_own_way(primitive, values):
        known = [None if x is None else constant_of(x) for x in values]
        if all(x is None or array is not None for x, array in zip(values, known, strict=True)):
            primitive.infer(values, attributes)
            return list(map(constant_value, native.evaluate_natively(primitive, known, attributes)))
    if frame.traced:
        with nullcontext() if current_layer() else layer(short_location()):
            return Value.bind(primitive, values, attributes)
    primitive.infer(values, attributes)
    results = primitive.evaluate([None if x is None else x.array for x in values], attributes)
    return [constant_value(y) for y in results]


def _measured(size: Symbol) -> Any:
    """A free size from some tensor's shape, as an int64 scalar."""
    known = {
        k: v for f in current.frame.lineage() if isinstance(f, Trace) for k, v in f.sizes.items()
    }
    if size in known:
        return arrays.size(*known[size])
    total: Any = 0
    for atoms, factor in size.terms:
        parts = [Symbol((((atom,), 1),)) for atom in atoms]
        if not all(part in known for part in parts):
            raise TypeError(located(f"the size {size} is not known here: use ef.shape(x)[axis]"))
        total = total + arrays.size_product([factor, *map(_measured, parts)])
    return total


def _array_of(value: Any, dtype: DType | None) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(located(f"tensors hold numbers and bools, not {value!r:.60}"))
    # A copy, since its owner may change an array that a tensor or a tape still needs.
    array = array.astype(array.dtype.newbyteorder("="), order="C")
    if dtype is None:
        if any(hasattr(leaf, "dtype") for leaf in _first_leaf(value)):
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


def _first_leaf(value: Any) -> list[Any]:
    while isinstance(value, list | tuple):
        if not value:
            return []
        value = value[0]
    return [value]


def holds_tensors(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_tensors, value))
    return isinstance(value, Operand | Symbol)


def operand(value: Any, dtype: DType | None = None) -> Tensor:
    """A tensor as it is, or anything else as a tensor of `dtype`."""
    if isinstance(value, Operand):
        return _tensor_of(value)
    if isinstance(value, Symbol):
        return operand(arrays.cast(_measured(value), np.int32 if dtype is None else dtype))
    if holds_tensors(value):
        shared = next((x.dtype for x in nest.flatten(value) if isinstance(x, Operand)), dtype)
        return operand(arrays.stack([operand(item, shared) for item in value]))
    return Tensor(constant_value(_array_of(value, dtype)))


def alike(*values: Any) -> list[Tensor]:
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


def convert_to_tensor(
    value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Tensor:
    """Python floats become float32 and ints int32. Arrays keep their type, and are copied."""
    wanted = dtype_hint if dtype is None else dtype
    tensor = operand(value, None if wanted is None else as_dtype(wanted))
    if dtype is not None and tensor.dtype != as_dtype(dtype):
        raise TypeError(located(f"{tensor!r} is not of type {as_dtype(dtype).name}: use ef.cast"))
    return tensor


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Tensor:
    tensor = convert_to_tensor(value, dtype)
    if shape is None:
        return tensor
    sizes = list(TensorShape(shape))
    if dims.product(tensor.shape) == 1:
        return operand(arrays.broadcast(arrays.reshape(tensor, []), sizes))
    return operand(p.reshape(tensor, np.array(sizes, np.int64)))


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)
