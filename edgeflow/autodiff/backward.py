"""The table of gradient rules, and the walk back through recorded steps that applies them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from edgeflow.core.tensor import Tensor, operand
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Operand, Primitive, Value, dims, layer


@dataclass(frozen=True)
class Step:
    """One application of a primitive."""

    primitive: Primitive
    operands: Sequence[Any]
    attributes: Mapping[str, Any]
    results: Sequence[Tensor]
    layer: str = ""


# For each operand of a step: its gradient, or None for zero.
Gradients: TypeAlias = Sequence["Tensor | SliceGradient | None"]
# A rule takes a step, its results' gradients (None for zero), and which operands need a gradient.
JointRule: TypeAlias = Callable[[Step, Sequence[Any], Sequence[bool]], Gradients]
RULES: dict[Primitive, JointRule] = {}


def joint_gradient(primitive: Primitive) -> Callable[[JointRule], JointRule]:
    def register(rule: JointRule) -> JointRule:
        RULES[primitive] = rule
        return rule

    return register


def gradients(primitive: Primitive, *rules: Callable[..., Tensor | SliceGradient] | None) -> None:
    """For each operand in turn, rule(gradient, result, *operands, **attributes), or None.

    An elementwise primitive's rules may give the result's shape: broadcasting is undone here.
    """

    def joint(step: Step, upstream: Sequence[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        found: list[Any] = [None] * len(wanted)
        for i, rule in enumerate(rules):
            if rule and wanted[i]:
                found[i] = rule(upstream[0], step.results[0], *step.operands, **step.attributes)
                if primitive.elementwise:
                    found[i] = unbroadcast(found[i], step.operands[i])
        return found

    RULES[primitive] = joint


def zeros_like(x: Tensor) -> Tensor:
    return operand(arrays.full_like(x, 0))


def shaped_like(x: Tensor, like: Tensor) -> Tensor:
    return x if tuple(x.shape) == tuple(like.shape) else p.reshape(x, p.shape_of(like))


def unbroadcast(gradient: Tensor, like: Tensor) -> Tensor:
    """The sum over the axes along which `like` was broadcast."""
    extra = gradient.ndim - like.ndim
    pairs = list(enumerate(zip(gradient.shape[extra:], like.shape, strict=True), extra))
    summed = [*range(extra), *(axis for axis, (size, own) in pairs if own == 1 and size != 1)]
    if summed:
        gradient = p.reduce_sum(gradient, arrays.size_vector(summed))
    if free := [a for a, (size, own) in pairs if own != size and isinstance(own, dims.Symbol)]:
        # Only the run shows whether a free size is 1, and so was broadcast. The axes to sum are
        # therefore computed: that axis if it was, and else a dummy axis 0, which changes nothing.
        axes = [
            p.select(p.equal(arrays.size(like, a - extra), 1), np.int64(a + 1), 0) for a in free
        ]
        gradient = p.reduce_sum(arrays.expand_dims(gradient, 0), arrays.size_vector(axes))
    return shaped_like(gradient, like)


@dataclass(frozen=True)
class SliceGradient:
    """A gradient that is zero outside one slice, along an axis whose size is fixed."""

    part: Tensor
    axis: int
    start: int

    @property
    def end(self) -> int:
        return int(self.start + self.part.shape[self.axis])


def padded(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    """With zeros along one axis."""
    low, high = [0] * x.ndim, [0] * x.ndim
    low[axis], high[axis] = before, after
    return arrays.pad(x, low, high) if before or after else x


def _joined(parts: list[SliceGradient], like: Tensor) -> list[Tensor]:
    """Whole gradients. Parts that abut, as those of a split do, are concatenated."""
    runs: list[list[SliceGradient]] = []
    for part in sorted(parts, key=lambda each: (each.axis, each.start)):
        run = next((r for r in runs if (r[-1].axis, r[-1].end) == (part.axis, part.start)), None)
        if run is None:
            runs.append([part])
        else:
            run.append(part)
    wholes = []
    for run in runs:
        axis = run[0].axis
        whole = (
            p.concatenate(*(each.part for each in run), axis=axis) if len(run) > 1 else run[0].part
        )
        margins = run[0].start, like.shape[axis] - run[-1].end
        wholes.append(padded(whole, axis, *margins))
    return wholes


def total(contributions: Sequence[Tensor | SliceGradient], like: Tensor) -> Tensor | None:
    placed = [each for each in contributions if isinstance(each, SliceGradient)]
    wholes = [each for each in contributions if not isinstance(each, SliceGradient)]
    terms = [shaped_like(operand(term), like) for term in wholes + _joined(placed, like)]
    return sum(terms[1:], terms[0]) if terms else None


def differentiable(x: Operand | None) -> bool:
    return x is not None and x.dtype.kind == "f"


def backpropagate(
    steps: Sequence[Step], seeds: Iterable[tuple[Tensor, Tensor | None]], sources: Sequence[Tensor]
) -> list[Tensor | None]:
    """The sources' gradients, given those of the seeds' tensors. None where no path leads."""
    live = {x.graph_value for x in sources if differentiable(x)}
    for step in steps:
        if any(x is not None and x.graph_value in live for x in step.operands):
            live.update(y.graph_value for y in step.results if differentiable(y))
    pending: dict[Value, list[Tensor | SliceGradient]] = defaultdict(list)
    for tensor, gradient in seeds:
        if gradient is not None and tensor.graph_value in live:
            pending[tensor.graph_value].append(gradient)
    kept = {x.graph_value for x in sources}

    def collect(tensor: Tensor) -> Tensor | None:
        gradient = total(pending.pop(tensor.graph_value, ()), tensor)
        if gradient is not None and tensor.graph_value in kept:
            pending[tensor.graph_value] = [gradient]
        return gradient

    for step in reversed(steps):
        wanted = [x is not None and x.graph_value in live for x in step.operands]
        if not any(wanted) or not any(y.graph_value in pending for y in step.results):
            continue
        if step.primitive not in RULES:
            raise LookupError(f"{step.primitive} has no gradient")
        with layer(f"{step.layer}/gradient") if step.layer else nullcontext():
            found = RULES[step.primitive](step, [collect(y) for y in step.results], wanted)
        for x, wants, part in zip(step.operands, wanted, found, strict=True):
            if wants and part is not None:
                pending[x.graph_value].append(part)
    return [collect(x) for x in sources]
