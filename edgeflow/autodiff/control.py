"""Gradients of branches and loops.

A loop's gradient is a scan the other way, over values that the loop is made to emit. What the steps
add to the gradient of a weight matrix is one product over all of them, after that scan.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, TypeAlias, cast

import numpy as np

from edgeflow.autodiff.backward import (
    Gradients,
    Step,
    backpropagate,
    differentiable,
    joint_gradient,
    zeros_like,
)
from edgeflow.autodiff.products import as_rows
from edgeflow.autodiff.tape import pull_back
from edgeflow.core.frames import Body, Frame, Trace, current, entered
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.variable import Variable
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import control
from edgeflow_converter.ir import AnyOperand, Graph, TensorType, Value, constant, dims
from edgeflow_converter.ir.rewrite import apply, inline

# From the backward scan's stacked and summed values, to a gradient.
_Finish: TypeAlias = Callable[[dict[Value, Any], dict[Value, Any]], Any]


@joint_gradient(p.cond)
def _(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> Gradients:
    (flag, *operands), wants = step.operands, wanted[1:]

    def branch(graph: Graph) -> Callable[[], list[Tensor]]:
        def backward() -> list[Tensor]:
            found = pull_back(lambda *x: inline(graph, x), operands, upstream, wants)
            chosen = compress(zip(found, operands, strict=True), wants)
            return [zeros_like(x) if gradient is None else gradient for gradient, x in chosen]

        return backward

    results = iter(
        control.cond(flag, *(branch(step.attributes[n]) for n in ("if_true", "if_false")))
    )
    return [next(results) if wants else None for wants in wanted]


class _ForwardFrame(Trace):
    """The forward body, as the frame that the backward body captures its values from."""

    def __init__(self) -> None:
        super().__init__()
        self.outer: Frame = current.frame

    def read(self, variable: Variable) -> Tensor:
        return self.outer.read(variable)

    def admit(self, tensor: Tensor) -> Value:
        return tensor.graph_value


class _BackwardBody:
    """One step back, traced against the forward body's own values."""

    def __init__(
        self, body: Graph, results: Sequence[Value], seeded: Sequence[bool], wanted: Sequence[bool]
    ) -> None:
        forward = _ForwardFrame()
        frame = Body(forward)

        def tensors(values: Sequence[Value | None]) -> list[Any]:
            return [None if x is None else Tensor(x, forward) for x in values]

        steps = [
            Step(n.primitive, tensors(n.inputs), n.attributes, tensors(n.outputs), n.layer)
            for n in body.nodes
        ]
        # For each result, the parameter that stands for its gradient.
        self.seeds: list[Any] = [
            Value(y.type) if s else None for y, s in zip(results, seeded, strict=True)
        ]
        given = [None if seed is None else Tensor(seed, frame) for seed in self.seeds]
        sources = [x for x, wants in zip(tensors(body.inputs), wanted, strict=True) if wants]
        with entered(frame):
            found = iter(backpropagate(steps, zip(tensors(results), given, strict=True), sources))
            gradients = (next(found) if wants else None for wants in wanted)
            # For each of the body's inputs, its gradient in this step.
            self.gradients: list[Any] = [None if g is None else frame.admit(g) for g in gradients]
        # For each parameter that stands for a value from elsewhere, that value's tensor.
        self.origins = {inner: outer for outer, inner in frame.captured.values()}
        self.forward = forward


def _sum_over_steps(
    value: Value, like: Tensor | None, stacked: dict[Value, None], summed: dict[Value, Any]
) -> _Finish:
    """How to get a value's sum over all steps, noting what the scan must stack or sum for it.

    `like` is an outer tensor of the value's shape, or None where that shape is fixed.
    """
    node = value.node
    if node and node.primitive is p.add and all(x.shape == value.shape for x in node.inputs):
        first, second = (_sum_over_steps(x, like, stacked, summed) for x in node.inputs)
        return lambda *known: first(*known) + second(*known)
    if node and node.primitive is p.matmul and len(value.shape) == 2:
        a, b, *epilogue = node.inputs
        plain = epilogue == [None, None] and node.attributes["activation"] == p.Activation.NONE
        if plain and node.attributes["transpose_a"] and not node.attributes["transpose_b"]:
            stacked.update({a: None, b: None})
            return lambda rows, _: p.matmul(as_rows(rows[a]), as_rows(rows[b]), transpose_a=True)
    if node and node.primitive in (p.reshape, p.transpose, p.concatenate):
        fixed = (
            dims.is_static(x.shape) if differentiable(x) else x.array is not None
            for x in node.inputs
        )
        if all(fixed):
            parts = [
                differentiable(x) and _sum_over_steps(x, None, stacked, summed) for x in node.inputs
            ]
            pairs = list(zip(parts, node.inputs, strict=True))
            return lambda *known: apply(node, [f(*known) if f else x for f, x in pairs])[0]
    summed[value] = like
    return lambda _, sums: sums[value]


def _varying(body: Graph, count: int) -> set[Value]:
    """The values that depend on the body's first `count` inputs."""
    varying = set(body.inputs[:count])
    for node in body.nodes:
        if not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
    return varying


def _loop_gradient(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> Gradients:
    body, carried = step.attributes["body"], step.attributes["carried"]
    flags = int(step.primitive is p.while_loop)
    fixed = carried + step.attributes.get("scanned", 0)
    operands, results = step.operands[flags:], body.outputs[flags:]
    floats = [i for i in range(carried) if differentiable(operands[i])]
    seeded = [i in floats or (i >= carried and g is not None) for i, g in enumerate(upstream)]
    asked = [i in floats or (i >= carried and w) for i, w in enumerate(wanted[flags:])]
    back = _BackwardBody(body, results, seeded, asked)

    stacked: dict[Value, None] = dict.fromkeys(
        g for g in back.gradients[carried:fixed] if g is not None
    )
    summed: dict[Value, Any] = {}
    captured = zip(back.gradients[fixed:], operands[fixed:], strict=True)
    finishes = [g is not None and _sum_over_steps(g, x, stacked, summed) for g, x in captured]
    totals = [Value(value.type) for value in summed]
    passed = [
        _zeros(back.seeds[i]) if back.gradients[i] is None else back.gradients[i] for i in floats
    ]
    added = [total + value for total, value in zip(totals, summed, strict=True)]

    # What the backward body uses: of the forward body, step by step or the same in every step.
    used = Graph((), (*passed, *added, *stacked)).users
    outer = {x: tensor for x, tensor in back.origins.items() if x in used}
    varying = _varying(body, fixed)
    stepwise = {x: t.graph_value for x, t in outer.items() if t.graph_value in varying}
    sequences = dict(zip(body.inputs[carried:fixed], operands[carried:fixed], strict=True))
    # If nothing is saved, stacking a constant still gives the number of a while loop's steps.
    saved = [v for v in stepwise.values() if v not in sequences] or [constant(np.False_)]
    extended = Graph(body.inputs, (*body.outputs, *saved))
    again = step.primitive(*step.operands, **{**step.attributes, "body": extended})
    sequences.update(zip(saved, again[len(results) :], strict=True))

    scanned = {x: sequences[value] for x, value in stepwise.items()}
    scanned |= {
        seed: g
        for seed, g in zip(back.seeds[carried:], upstream[carried:], strict=True)
        if g is not None
    }
    if not scanned:
        scanned[Value(TensorType(again[-1].dtype, saved[-1].shape))] = again[-1]
    invariant = {
        x: operand(inline(Graph(body.inputs[fixed:], (t.graph_value,)), operands[fixed:])[0])
        if t.frame is back.forward
        else t
        for x, t in outer.items()
        if x not in stepwise
    }
    emitted = [value for value in stacked if value not in scanned]
    starts = [zeros_like(step.results[i]) if upstream[i] is None else upstream[i] for i in floats]
    starts += [_zeros(value if like is None else like) for value, like in summed.items()]
    backward = Graph(
        (*(back.seeds[i] for i in floats), *totals, *scanned, *invariant),
        (*passed, *added, *emitted),
    )
    ends = p.scan(
        *starts,
        *scanned.values(),
        *invariant.values(),
        body=backward,
        carried=len(starts),
        scanned=len(scanned),
        reverse=not step.attributes.get("reverse", False),
    )
    rows = scanned | dict(zip(emitted, ends[len(starts) :], strict=True))
    sums = dict(zip(summed, ends[len(floats) :], strict=False))
    initial = dict(zip(floats, ends, strict=False))
    return [
        *[None] * flags,
        *map(initial.get, range(carried)),
        *map(rows.get, back.gradients[carried:fixed]),
        *(finish(rows, sums) if finish else None for finish in finishes),
    ]


def _zeros(like: AnyOperand) -> AnyOperand:
    return cast(AnyOperand, p.broadcast(np.zeros((), like.dtype), p.shape_of(like)))


joint_gradient(p.scan)(_loop_gradient)
joint_gradient(p.while_loop)(_loop_gradient)
