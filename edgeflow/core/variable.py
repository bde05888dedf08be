"""Variable: a tensor with a buffer of its own, which the runtime reads and updates in place."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn, Self

import numpy as np
import numpy.typing as npt

from edgeflow.core import native
from edgeflow.core.element_types import SHOWN
from edgeflow.core.frames import Trace, current, init_scope
from edgeflow.core.location import located
from edgeflow.core.markers import stop_gradient, without_markers
from edgeflow.core.shapes import TensorShape
from edgeflow.core.tensor import Index, Tensor, convert_to_tensor, operand
from edgeflow.core.types import DeclaredShape, DTypeLike, TensorLike
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Array, DType, Graph, TensorType, Value, constant

_ALIGNMENT = 64
# Called with each new variable.
on_creation: ContextVar[Callable[[Variable], None] | None] = ContextVar("creation", default=None)


def _aligned_copy(array: Array) -> Array:
    memory = np.empty(math.prod(array.shape) * array.itemsize + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _computed_now(tensor: Tensor) -> Array:
    """The value of a traced tensor that depends on variables alone.

    The random streams that it draws from move on, as they would in a run.
    """
    frame = tensor.frame
    assert isinstance(frame, Trace)
    streams = [variable for variable in frame.assigned if variable.is_random_state]
    graph = Graph(
        tuple(x.graph_value for x in frame.initial.values()),
        (tensor.graph_value, *(frame.assigned[stream].graph_value for stream in streams)),
    )
    if any(x.node is None and x.array is None and x not in graph.inputs for x in graph.users):
        raise ValueError(located("a variable's first value cannot depend on a traced argument"))
    value, *keys = native.Executable(without_markers(graph))(*(v.fetch() for v in frame.initial))
    for stream, key in zip(streams, keys, strict=True):
        stream.overwrite(key)
    return value


class Variable(Tensor):
    """A mutable tensor of a fixed shape and type."""

    is_random_state = False
    _snapshot: Tensor | None = None
    # The value on an accelerator, if it is there too, and whether the buffer lags behind that.
    resident: Any = None
    _stale = False

    def __init__(
        self,
        initial_value: TensorLike | Callable[[], TensorLike],
        trainable: bool | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        shape: DeclaredShape | None = None,
    ) -> None:
        if callable(initial_value):
            with init_scope():
                initial_value = initial_value()
        tensor = convert_to_tensor(initial_value, dtype)
        initial = _computed_now(tensor) if tensor.known is None else tensor.array
        if shape is not None and TensorShape(shape) != initial.shape:
            raise ValueError(f"a variable's shape is fixed: {shape} is not {initial.shape}")
        self.name = name or "Variable"
        self.trainable = True if trainable is None else trainable
        self.type = TensorType(initial.dtype, initial.shape)
        self.frame = None
        self._buffer = _aligned_copy(initial)
        for frame in current.frame.lineage():
            if isinstance(frame, Trace):
                frame.created.append(self)
        if listener := on_creation.get():
            listener(self)

    @property
    def dtype(self) -> DType:
        return SHOWN[self.type.dtype]

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.type.shape)

    def fetch(self) -> Array:
        """The buffer, brought up to date, for reading."""
        if self._stale:
            self._buffer[...], self._stale = np.asarray(self.resident), False
        return self._buffer

    def prepare(self) -> Array:
        """The buffer, for one change in place: copies of the present value are forgotten."""
        buffer = self.fetch()
        self._snapshot = self.resident = None
        return buffer

    buffer = property(prepare)

    def move(self, resident: npt.ArrayLike) -> None:
        """Take a new value that stays on its device until the host needs it."""
        self._snapshot, self.resident, self._stale = None, resident, True

    def snapshot(self) -> Tensor:
        """A copy, so that neither tensors nor tapes see later changes."""
        if self._snapshot is None:
            self._snapshot = Tensor(constant(self.fetch().copy()))
        return self._snapshot

    def stand_in(self, trace: Trace) -> Tensor:
        """A new parameter of the trace, for the value that this has when a run starts."""
        return Tensor(Value(self.type), trace)

    def overwrite(self, array: Array) -> None:
        self._stale = False
        self.prepare()[...] = array

    def read(self) -> Tensor:
        tensor = current.frame.read(self)
        for frame in current.frame.lineage():
            for tape in frame.tapes:
                tape.note_read(self, tensor)
        return tensor

    read_value = read

    def value(self) -> Tensor:
        return self.read()

    def numpy(self) -> Any:
        return super().numpy() if current.frame.traced else self.fetch().copy()[()]

    def assign(self, value: TensorLike) -> Self:
        tensor = operand(value, self.dtype)
        if tensor.dtype != self.dtype or not self.shape.is_compatible_with(tensor.shape):
            given = TensorType(tensor.dtype, tensor.shape)
            raise ValueError(located(f'"{self.name}" is {self.type}, and cannot take {given}'))
        if tensor.shape != self.shape:
            tensor = arrays.reshape(tensor, self.shape)
        # A new value, so that no gradient passes through the assignment.
        current.frame.write(self, stop_gradient(tensor) if current.frame.traced else tensor)
        return self

    def assign_add(self, delta: TensorLike) -> Self:
        return self.assign(self + delta)

    def assign_sub(self, delta: TensorLike) -> Self:
        return self.assign(self - delta)

    def scatter_nd_update(self, indices: TensorLike, updates: TensorLike) -> Self:
        return self.assign(p.scatter_nd(self, operand(indices), operand(updates, self.dtype)))

    def scatter_nd_add(self, indices: TensorLike, updates: TensorLike) -> Self:
        values = operand(updates, self.dtype)
        return self.assign(p.scatter_nd(self, operand(indices), values, combine=p.Combine.ADD))

    def __getitem__(self, index: Index) -> Tensor:
        return _Slice(super().__getitem__(index), self, index)

    def _in_place(self, other: TensorLike) -> NoReturn:
        raise TypeError(located("a variable has no += or the like: use assign or assign_add"))

    __iadd__ = __isub__ = __imul__ = __itruediv__ = _in_place

    def _formats_as_value(self) -> bool:
        return False

    def __repr__(self) -> str:
        described = f"Variable({self.name!r}, shape={self.shape}, dtype={self.dtype.name}"
        return described + (")" if current.frame.traced else f", numpy={self.fetch()})")

    def __reduce__(self) -> tuple[Any, ...]:
        plain = {"_buffer": None, "_snapshot": None, "resident": None}
        return _restored, (type(self), self.fetch().copy()), self.__dict__ | plain

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _buffer=self._buffer)


class _Slice(Tensor):
    """What indexing a variable gives: a tensor that can also assign to its places there."""

    def __init__(self, tensor: Tensor, variable: Variable, index: Index) -> None:
        super().__init__(tensor.graph_value, tensor.frame)
        self._variable, self._index = variable, index

    def assign(self, value: TensorLike) -> Variable:
        whole = self._variable
        count = math.prod(whole.shape)
        places = operand(arrays.reshape(p.iota(count), whole.shape))[self._index]
        values = p.broadcast(operand(value, whole.dtype), p.shape_of(places))
        flat = p.scatter_nd(arrays.reshape(whole, [count]), arrays.expand_dims(places, -1), values)
        return whole.assign(arrays.reshape(flat, whole.shape))


def _restored(kind: type[Variable], array: Array) -> Variable:
    variable = kind.__new__(kind)
    variable.frame, variable._buffer = None, _aligned_copy(array)
    return variable
