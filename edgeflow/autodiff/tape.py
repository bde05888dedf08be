"""GradientTape, and functions with a gradient of their own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, Self

from edgeflow.autodiff.backward import (
    Gradients,
    Step,
    backpropagate,
    differentiable,
    joint_gradient,
    total,
    zeros_like,
)
from edgeflow.core import nest
from edgeflow.core.control import scan
from edgeflow.core.frames import Body, Frame, current, unrecorded
from edgeflow.core.markers import detour
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import Structure, TensorLike
from edgeflow.core.variable import Variable
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Primitive, Value
from edgeflow_converter.ir.value import current_layer


class UnconnectedGradients(StrEnum):
    NONE = "none"
    ZERO = "zero"


class GradientTape:
    """Records what is computed from trainable variables and watched tensors."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent = persistent
        self._watch_accessed = watch_accessed_variables
        self._frame: Frame | None = None
        self.reset()

    def reset(self) -> None:
        self._steps: list[Step] = []
        self._tracked: set[Value] = set()
        self._reads: dict[Variable, dict[Value, Tensor]] = {}
        self._spent = False

    def __enter__(self) -> Self:
        if self._frame is not None:
            raise ValueError("this tape is recording already")
        self._frame = current.frame
        self._frame.tapes = [*self._frame.tapes, self]
        return self

    def __exit__(self, *details: object) -> None:
        if self._frame is not None:
            self._frame.tapes = [tape for tape in self._frame.tapes if tape is not self]
        self._frame = None

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        recording = self._frame is not None
        self.__exit__()
        try:
            yield
        finally:
            if recording:
                self.__enter__()

    def watch(self, tensor: Structure[Tensor]) -> None:
        for each in nest.flatten(tensor):
            if isinstance(each, Variable):
                self._reads.setdefault(each, {})
            elif isinstance(each, Tensor):
                self._tracked.add(each.graph_value)
            else:
                raise TypeError(f"a tape watches tensors, not {type(each).__name__}")

    def watched_variables(self) -> tuple[Variable, ...]:
        return tuple(self._reads)

    def tracks(self, value: Value) -> bool:
        return value in self._tracked

    def note_read(self, variable: Variable, tensor: Tensor) -> None:
        watched = variable in self._reads or (self._watch_accessed and variable.trainable)
        if watched and differentiable(tensor):
            self._reads.setdefault(variable, {})[tensor.graph_value] = tensor
            self._tracked.add(tensor.graph_value)

    def record(
        self,
        primitive: Primitive,
        operands: Sequence[Tensor | None],
        attributes: Mapping[str, Any],
        results: Sequence[Tensor],
    ) -> None:
        floats = [y.graph_value for y in results if differentiable(y)]
        if floats and any(x is not None and x.graph_value in self._tracked for x in operands):
            self._tracked.update(floats)
            self._steps.append(Step(primitive, operands, attributes, results, current_layer()))

    def _pull_back(
        self, seeds: list[tuple[Tensor, Any]], sources: Sequence[Tensor]
    ) -> list[Tensor | None]:
        groups = []
        for source in sources:
            if isinstance(source, Variable):
                groups.append(list(self._reads.get(source, {}).values()))
            elif isinstance(source, Tensor):
                groups.append([source] if self.tracks(source.graph_value) else [])
            else:
                raise TypeError(f"a gradient's source is a tensor, not {type(source).__name__}")
        found = iter(backpropagate(list(self._steps), seeds, nest.flatten(groups)))
        parts = ([next(found) for _ in group] for group in groups)
        return [
            total([part for part in each if part is not None], source)
            for each, source in zip(parts, sources, strict=True)
        ]

    @contextmanager
    def _use(self) -> Iterator[None]:
        if self._spent:
            raise RuntimeError("a tape gives one gradient, unless it is made with persistent=True")
        if not self._persistent:
            self.__exit__()
        yield
        if not self._persistent:
            self._steps, self._spent = [], True

    def gradient(
        self,
        target: Structure[TensorLike],
        sources: Structure[Tensor],
        output_gradients: Structure[TensorLike | None] | None = None,
        unconnected_gradients: str = UnconnectedGradients.NONE,
    ) -> Structure[Tensor | None]:
        """The gradient of the targets' sum, in the structure of `sources`."""
        zero = UnconnectedGradients(unconnected_gradients) == UnconnectedGradients.ZERO
        targets, flat = [operand(y) for y in nest.flatten(target)], nest.flatten(sources)
        given: list[Any]
        given = nest.flatten(output_gradients) if nest.is_nested(target) else [output_gradients]
        if output_gradients is None:
            given = [None] * len(targets)
        with self._use():
            seeds = [
                (y, p.broadcast(operand(1 if g is None else g, y.dtype), p.shape_of(y)))
                for y, g in zip(targets, given, strict=True)
                if differentiable(y)
            ]
            found = self._pull_back(seeds, flat)
        filled = (
            zeros_like(x) if g is None and zero else g for g, x in zip(found, flat, strict=True)
        )
        return nest.pack_sequence_as(sources, list(filled))

    def jacobian(self, target: TensorLike, sources: Structure[Tensor]) -> Structure[Tensor | None]:
        """For each source, the derivatives as [*target.shape, *source.shape]."""
        y, flat = operand(target), nest.flatten(sources)
        connected: list[bool] = []

        def row(index: Tensor) -> list[Tensor]:
            seed = arrays.reshape(arrays.cast(p.equal(places, index), y.dtype), p.shape_of(y))
            found = self._pull_back([(y, seed)], flat)
            connected[:] = (gradient is not None for gradient in found)
            return [gradient for gradient in found if gradient is not None]

        with self._use():
            places = operand(p.iota(arrays.size_product(arrays.sizes(y))))
            rows = iter(scan(row, [], [places]))
        shaped = (
            arrays.reshape(next(rows), [*arrays.sizes(y), *arrays.sizes(x)]) if has else None
            for has, x in zip(connected, flat, strict=True)
        )
        return nest.pack_sequence_as(sources, list(shaped))

    def batch_jacobian(self, target: TensorLike, source: Tensor) -> Tensor:
        """[batch, *target's other sizes, *source's], where a row depends on its own row alone."""
        y = operand(target)
        batch, *sizes = arrays.sizes(y)

        def column(index: Tensor) -> list[Tensor]:
            chosen = arrays.reshape(arrays.cast(p.equal(places, index), y.dtype), sizes)
            (found,) = self._pull_back([(y, p.broadcast(chosen, p.shape_of(y)))], [source])
            return [zeros_like(source) if found is None else found]

        with self._use():
            places = operand(p.iota(arrays.size_product(sizes)))
            (columns,) = scan(column, [], [places])
        shape = [batch, *sizes, *arrays.sizes(source)[1:]]
        return arrays.reshape(arrays.move_axis(columns, 0, 1), shape)


def pull_back(
    function: Callable[..., Sequence[Any]],
    operands: Sequence[Any],
    upstream: Sequence[Any],
    wanted: Sequence[bool],
) -> list[Tensor | None]:
    """The operands' gradients, by running a function of them again. For rules made of others."""
    # Copies, since one tensor may be given twice.
    copies = [
        p.reshape(x, p.shape_of(x)) if w else x for x, w in zip(operands, wanted, strict=True)
    ]
    sources = [x for x, wants in zip(copies, wanted, strict=True) if wants]
    with GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(sources)
        results = [operand(y) for y in function(*copies)]
    found = iter(tape._pull_back(list(zip(results, upstream, strict=True)), sources))
    return [next(found) if wants else None for wants in wanted]


@joint_gradient(detour)
def _(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> Gradients:
    count, backward = step.attributes["count"], step.attributes["backward"]
    if backward is None:
        return [None] * len(wanted)
    filled = [
        zeros_like(y) if g is None else g for g, y in zip(upstream, step.results, strict=True)
    ]
    return [*[None] * count, *backward(filled, step.operands[count:])]


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f(*x)` returns `(y, gradient)`, and `gradient(*dy)` returns the gradients of x.

    If f reads trainable variables, it is `gradient(*dy, variables=...)`, and returns those of x
    and a list with those of the variables.
    """

    @functools.wraps(f)
    def decorated(*arguments: Structure[TensorLike | None], **keywords: Any) -> Structure[Tensor]:
        given = nest.map_structure(lambda x: x if x is None else operand(x), arguments)
        inputs = [x for x in nest.flatten(given) if x is not None]
        with GradientTape() as tape:
            result, gradient = f(*given, **keywords)
        variables = list(tape.watched_variables())
        if (
            variables
            and not {"variables", "kwargs"} & inspect.signature(gradient).parameters.keys()
        ):
            raise TypeError(f"{f.__name__} reads variables, so its gradient must take `variables`")
        in_body = isinstance(current.frame, Body)

        def backward(upstream: Sequence[Tensor], operands: Sequence[Tensor]) -> Gradients:
            function = gradient
            if in_body:
                # What `gradient` closed over was traced for another graph, so f runs again.
                fresh = iter(operands)
                again = nest.map_structure(lambda x: x if x is None else next(fresh), given)
                with unrecorded():
                    _, function = f(*again, **keywords)
            own, others = (
                function(*upstream, variables=variables) if variables else (function(*upstream), [])
            )
            found = [*nest.flatten(own), *others]
            if len(found) != len(operands):
                raise ValueError(
                    f"the gradient of {f.__name__} gave {len(found)} tensors for {len(operands)}"
                )
            return [
                g if g is None else p.broadcast(operand(g, x.dtype), p.shape_of(x))
                for g, x in zip(found, operands, strict=True)
            ]

        outputs = [operand(y) for y in nest.flatten(result)]
        passed = detour(*outputs, *inputs, *variables, count=len(outputs), backward=backward)
        return nest.pack_sequence_as(result, passed)

    return decorated
