"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.analysis.onnx_dependencies import names_read
from edgeflow_converter.compose import arrays, control
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx import protos
from edgeflow_converter.importers.onnx.branching import Item, decided
from edgeflow_converter.importers.onnx.containers import (
    Content,
    Form,
    Listed,
    as_tensors,
    from_tensors,
)
from edgeflow_converter.importers.onnx.operands import number, scalar
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Site, Subgraph
from edgeflow_converter.ir import Value, constant, parameter


@handles("If")
def branch(
    condition: Value, *, then_branch: Subgraph, else_branch: Subgraph, site: Site
) -> tuple[Item, ...]:
    flag, branching = number(condition), site.shared.branching
    if not isinstance(flag, Value):
        return tuple((then_branch if flag else else_branch).inlined())
    return tuple(
        branching.branch(branching.condition(flag), then_branch.inlined, else_branch.inlined)
    )


def _tensor(item: Item) -> Value:
    if not isinstance(item, Value):
        raise ConversionError("its body gives a sequence or an optional where a tensor belongs")
    return item


class _RankChanged(Exception):
    """A step gave a carried tensor another rank."""


@dataclass(frozen=True)
class _Loop:
    """Its methods take the number of the next step, the condition, and the carried items."""

    body: Subgraph
    limit: Value | None
    # A loop without an initial condition ignores the one that its body gives.
    has_condition: bool
    site: Site

    def goes_on(self, index: Value, flag: Value) -> Value:
        flag = flag if self.has_condition else constant(True)
        return flag if self.limit is None else flag & (index < scalar(self.limit))

    def step(
        self, index: Value, flag: Value, carried: Sequence[Content]
    ) -> tuple[Value, list[Content]]:
        """After one step: the condition, and the carried items followed by the emitted ones."""
        # The body may take the number and the condition as vectors of one.
        counters = (
            arrays.reshape(x, [1]) if protos.declared_rank(port.type) == 1 else x
            for x, port in zip((index, flag), self.body.proto.input, strict=False)
        )
        again, *results = self.body(*counters, *carried, step=index)
        return scalar(_tensor(again)), results

    def forms(self, flag: Value, initial: Sequence[Content]) -> list[Form]:
        """What an empty sequence or optional will hold shows only after a step.

        That step is tried once for each loop, or each level of nesting would double the time.
        """
        forms = list(map(Form.holding, initial))
        if not any(item is None or isinstance(item, Listed) for item in initial):
            return forms
        read = [decided(self.site.scope.item(name)) for name in names_read(self.site.node)]
        key = (self.site.node.SerializeToString(), *forms, *map(Form.holding, read))
        known = self.site.shared.loop_forms
        if key not in known:
            _, last = self.step(parameter(np.int64, ()), flag, initial)
            known[key] = list(map(Form.holding, initial, last))
        return known[key]

    def run(self, index: Value, flag: Value, initial: Sequence[Content], spare: int) -> list[Item]:
        """The loop's results. Ranks may change in the first `spare` steps."""
        try:
            return self._steady(index, flag, initial)
        except _RankChanged:
            if not spare:
                raise ConversionError("a value that it carries keeps changing its rank") from None
            return self._peeled(index, flag, initial, spare - 1)

    def _steady(self, index: Value, flag: Value, initial: Sequence[Content]) -> list[Item]:
        forms = self.forms(flag, initial)

        def body(index: Value, flag: Value, *before: Value) -> list[Value]:
            flag, results = self.step(index, flag, from_tensors(forms, before))
            after = as_tensors(forms, results[: len(forms)])
            if [x.ndim for x in before] != [y.ndim for y in after]:
                raise _RankChanged
            index = index + 1
            emitted = map(_tensor, results[len(forms) :])
            return [self.goes_on(index, flag), index, flag, *after, *emitted]

        carried = [index, flag, *as_tensors(forms, initial)]
        _, _, *results = control.while_loop(self.goes_on(index, flag), body, carried)
        return [*from_tensors(forms, results)]

    def _peeled(
        self, index: Value, flag: Value, initial: Sequence[Content], spare: int
    ) -> list[Item]:
        """The first step apart from the others, as for a total that starts as a scalar 0."""
        count, branching = len(initial), self.site.shared.branching
        first_emitted: list[Value] = []

        def some_steps() -> list[Item]:
            again, first = self.step(index, flag, initial)
            first_emitted[:] = (arrays.expand_dims(_tensor(y), 0) for y in first[count:])
            rest = self.run(index + 1, again, first[:count], spare)

            def joined() -> list[Item]:
                later = [_tensor(branching.resolved(item)) for item in rest[count:]]
                return [_after(*pair) for pair in zip(first_emitted, later, strict=True)]

            return [*rest[:count], *branching.on_each_side(rest[count:], joined)]

        def no_step() -> list[Item]:
            return [*initial, *map(_no_steps_like, first_emitted)]

        starts = number(self.goes_on(index, flag))
        if starts is True:
            return some_steps()
        return branching.branch(branching.condition(constant(starts)), some_steps, no_step)


def _no_steps_like(emitted: Value) -> Value:
    sizes = [size if isinstance(size, int) else 0 for size in emitted.shape[1:]]
    return constant(np.zeros([0, *sizes], emitted.dtype))


def _after(first: Value, later: Value) -> Value:
    """What the first step emitted, then the others, whose sizes are unknown if there was none."""
    shape = [arrays.size(later, 0), *arrays.sizes(first)[1:]]
    return arrays.concatenate([first, arrays.reshape(later, shape)], 0)


@handles("Loop")
def loop(
    limit: Value | None = None,
    condition: Value | None = None,
    *initial: Content,
    body: Subgraph,
    site: Site,
) -> tuple[Item, ...]:
    first = constant(True) if condition is None else scalar(condition)
    # A new rank reaches at least one more of the carried values with each step.
    return tuple(
        _Loop(body, limit, condition is not None, site).run(
            constant(0), first, initial, len(initial)
        )
    )


@handles("Scan", since=9)
def scan(
    *inputs: Value,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> tuple[Value, ...]:
    count = len(inputs) - num_scan_inputs
    sequences = list(inputs[count:])
    for i, axis in enumerate(scan_input_axes):
        sequences[i] = arrays.move_axis(sequences[i], axis, 0)
    for i in np.flatnonzero(scan_input_directions).tolist():
        sequences[i] = arrays.flip(sequences[i], 0)
    steps = p.iota(arrays.size(sequences[0], 0))

    def step(*operands: Value) -> list[Value]:
        *items, index = operands
        return [_tensor(y) for y in body(*items, step=index)]

    results = control.scan(step, inputs[:count], [*sequences, steps])
    emitted = list(results[count:])
    for i in np.flatnonzero(scan_output_directions).tolist():
        emitted[i] = arrays.flip(emitted[i], 0)
    for i, axis in enumerate(scan_output_axes):
        emitted[i] = arrays.move_axis(emitted[i], 0, axis)
    return *results[:count], *emitted


@handles("Scan")
def scan_batch(
    lengths: Value | None,
    *inputs: Value,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
) -> tuple[Value, ...]:
    """Opset 8 scans each row of a batch, up to its own length, and pads what it emits."""
    count, longest = len(inputs) - num_scan_inputs, arrays.size(inputs[-1], 1)

    def row(*items: Value) -> list[Value]:
        *values, length = items
        values[count:] = (arrays.slice_axis(x, 0, 0, length) for x in values[count:])
        results = list(
            scan(
                *values,
                body=body,
                num_scan_inputs=num_scan_inputs,
                scan_input_directions=directions,
            )
        )
        for i, y in enumerate(results[count:], count):
            zeros, rest = [0] * y.ndim, arrays.sizes(y)[1:]
            padded = arrays.pad(y, zeros, [longest - arrays.size(y, 0), *zeros[1:]])
            results[i] = arrays.reshape(padded, [longest, *rest])
        return results

    if lengths is None:
        lengths = arrays.broadcast(constant(longest), [arrays.size(inputs[-1], 0)])
    return control.scan(row, [], [*inputs, lengths])
