"""Where primitives go: evaluated at once, into a function's graph, or into a body within it."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from edgeflow.core.location import located
from edgeflow_converter.ir import Array, Primitive, Symbol, Value

if TYPE_CHECKING:
    from edgeflow.core.tensor import Tensor
    from edgeflow.core.variable import Variable


# From a primitive, its operands and its attributes, to the operands to apply it to instead.
Interceptor: TypeAlias = Callable[[Primitive, list[Any], Mapping[str, Any]], list[Any]]


class Recorder(Protocol):
    """A gradient tape, as the core sees it."""

    def tracks(self, value: Value) -> bool: ...

    def note_read(self, variable: Variable, tensor: Tensor) -> None: ...

    def record(
        self,
        primitive: Primitive,
        operands: Sequence[Tensor | None],
        attributes: Mapping[str, Any],
        results: Sequence[Tensor],
    ) -> None: ...


class Frame:
    """Eager execution. With `same_bits`, results have the runtime's bits, not NumPy's."""

    traced = False
    for_xla = False
    # Whether the user's functions are rewritten, so that their control flow is traced.
    rewrites = False

    def __init__(self, *, same_bits: bool = False) -> None:
        self.same_bits = same_bits
        self.outer: Frame | None = None
        self.tapes: list[Recorder] = []
        self.observer: Callable[[str, Array], None] | None = None
        self.marks: Counter[str] = Counter()
        self.interceptor: Interceptor | None = None

    def lineage(self) -> Iterator[Frame]:
        """This frame, and those whose tensors it may use."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.outer

    def tracks(self, value: Value) -> bool:
        """Whether a gradient may be asked for that passes through the value."""
        return any(tape.tracks(value) for frame in self.lineage() for tape in frame.tapes)

    def read(self, variable: Variable) -> Tensor:
        return variable.snapshot()

    def write(self, variable: Variable, tensor: Tensor) -> None:
        variable.overwrite(tensor.array)

    def admit(self, tensor: Tensor) -> Value:
        """The value that stands for the tensor here."""
        if tensor.graph_value.array is None and tensor.frame is not self:
            raise TypeError(
                f"{tensor!r} belongs to a traced function or body, and is used outside it. "
                "Return it from there, or assign it to a Variable."
            )
        return tensor.graph_value


class Trace(Frame):
    """A function being recorded. Each variable that it touches becomes a parameter."""

    traced = True

    def __init__(self, *, for_xla: bool = False, rewrites: bool = False) -> None:
        super().__init__(same_bits=not for_xla)
        self.for_xla = for_xla
        self.rewrites = rewrites
        self.initial: dict[Variable, Tensor] = {}
        self.assigned: dict[Variable, Tensor] = {}
        self.created: list[Variable] = []
        # The results of side effects, such as printing, which must run though nothing uses them.
        self.effects: list[Tensor] = []
        # For each free size that was read from a shape: a tensor and an axis that have it.
        self.sizes: dict[Symbol, tuple[Tensor, int]] = {}

    def read(self, variable: Variable) -> Tensor:
        if variable not in self.initial:
            self.initial[variable] = variable.stand_in(self)
        return self.assigned.get(variable, self.initial[variable])

    def write(self, variable: Variable, tensor: Tensor) -> None:
        self.read(variable)
        self.admit(tensor)
        self.assigned[variable] = tensor


class Body(Trace):
    """A branch or a loop's body. Each outer tensor that it uses becomes a parameter."""

    def __init__(self, outer: Frame) -> None:
        super().__init__(for_xla=outer.for_xla, rewrites=outer.rewrites)
        self.outer: Frame = outer
        self.same_bits = outer.same_bits
        self.captured: dict[Value, tuple[Tensor, Value]] = {}

    def read(self, variable: Variable) -> Tensor:
        return self.assigned[variable] if variable in self.assigned else self.outer.read(variable)

    def admit(self, tensor: Tensor) -> Value:
        value = tensor.graph_value
        if value.array is not None:
            # A constant stays one, unless a gradient has to find its way back to it.
            if not self.outer.tracks(value):
                return value
        elif tensor.frame is self:
            return value
        if value not in self.captured:
            self.captured[value] = tensor, self.outer.admit(tensor).stand_in()
        return self.captured[value][1]


class _Current(threading.local):
    def __init__(self) -> None:
        self.frame = Frame()


current = _Current()


@contextmanager
def entered(frame: Frame) -> Iterator[None]:
    before, current.frame = current.frame, frame
    try:
        yield
    finally:
        current.frame = before


@contextmanager
def init_scope() -> Iterator[None]:
    """Leave any trace and tape. Operations run at once, with the same bits on every CPU."""
    with entered(Frame(same_bits=True)):
        yield


@contextmanager
def same_bits() -> Iterator[None]:
    """Eager operations in this block give the runtime's bits."""
    frame = current.frame
    before, frame.same_bits = frame.same_bits, True
    try:
        yield
    finally:
        frame.same_bits = before


@contextmanager
def unrecorded() -> Iterator[None]:
    """The tapes that are open here see nothing of this block."""
    frame = current.frame
    tapes, frame.tapes = frame.tapes, []
    try:
        yield
    finally:
        frame.tapes = tapes


class EagerOnlyError(TypeError):
    """A trace met something that a graph cannot repeat, so that it would happen only once."""

    def __init__(self, action: str) -> None:
        super().__init__(
            located(
                f"{action} cannot be part of a traced function, branch or loop: it would happen "
                "once, while tracing. Do it outside, and pass tensors in."
            )
        )
        self.action = action


class ControlFlowError(TypeError):
    """Python's own control flow needed the value, or the length, of a traced tensor."""


def rewrites_control_flow() -> bool:
    return current.frame.rewrites


def require_eager(action: str) -> None:
    """Guards an action that no graph can repeat. An `ef.function` that meets it runs eagerly."""
    if current.frame.traced:
        raise EagerOnlyError(action)


def is_tracing() -> bool:
    return current.frame.traced


def executing_eagerly() -> bool:
    return not current.frame.traced
