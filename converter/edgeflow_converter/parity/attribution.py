"""Tracing an error to the layer that makes it.

The source's graph runs twice: once as it is, and once with each tensor that the converted model
also has replaced by the model's. In the second run each layer sees the inputs that the model's
layer saw, so what the two then disagree on is that layer's own doing. A small error can matter
more than a large one, so each is also added, alone, to the first run and followed to the outputs.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.agreement import norms
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Array, Graph, IntegerForm, Node, Value
from edgeflow_converter.ir.evaluate import evaluate_node
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_converter.parity.clock import Clock
from edgeflow_converter.parity.inspection import Side
from edgeflow_converter.parity.report import LayerParity
from edgeflow_converter.parity.tensors import Observation, zero_point_of

# Each costs up to one run of the NumPy reference.
_MOST_EFFECTS_MEASURED = 24
_NEGLIGIBLE_SHARE = 1e-3
_FEWEST_CHANNELS = 3


@dataclass
class Finding:
    """`expected` is what the source makes of the inputs that the model's layer had."""

    value: Value
    seen: Observation
    expected: Array
    layers: tuple[str, ...]
    sources: tuple[Value, ...]
    effect: float | None = None

    @property
    def made(self) -> Array:
        return norms.difference(self.seen.array, self.expected)


class Attribution:
    """Where another engine's tensors, for some values of `graph`, depart from the graph.

    If time runs out while it measures effects, it keeps what it has and `is_complete` is false.
    """

    def __init__(self, graph: Graph, side: Side, clock: Clock) -> None:
        self.graph, self._clock, self.is_complete = graph, clock, True
        arguments, seen = side.arguments, side.seen
        self.clean = dict(zip(graph.inputs, arguments, strict=True))
        for node in graph.nodes:
            self.clean.update(self._evaluated(node, {}))
        self.findings: dict[Value, Finding] = {}
        self._varying = set(graph.inputs)
        self._claimed: set[Node] = set()
        mixed: dict[Value, Array] = {}
        for value in graph.inputs:
            self._compare(value, seen, mixed)
        for node in graph.nodes:
            if any(x in self._varying for x in node.inputs):
                self._varying.update(node.outputs)
            try:
                if any(x in mixed for x in node.inputs):
                    mixed.update(self._evaluated(node, mixed))
            except OperandError:  # a wrong index or size, whose cause is in an earlier layer
                break
            for value in node.outputs:
                self._compare(value, seen, mixed)
        try:
            self._measure_effects()
        except TimeoutError:
            self.is_complete = False

    def array_of(self, value: Value) -> Array:
        return self.clean[value] if value.array is None else value.array

    def _evaluated(self, node: Node, changed: Mapping[Value, Array]) -> dict[Value, Array]:
        self._clock.tick()
        operands = [None if x is None else changed.get(x, self.array_of(x)) for x in node.inputs]
        return dict(zip(node.outputs, evaluate_node(node, operands), strict=True))

    def _compare(
        self, value: Value, seen: Mapping[Value, Observation], mixed: dict[Value, Array]
    ) -> None:
        expected, other = mixed.get(value, self.clean[value]), seen.get(value)
        if other is None or not other.array.shape == expected.shape == self.clean[value].shape:
            return
        if value.dtype.kind == "f" and other.array.dtype.kind != "f":
            return  # integers whose scale is not known
        array = other.array.astype(value.dtype, copy=False)
        other = replace(other, array=array)
        self.findings[value] = Finding(value, other, expected, *self._segment(value))
        mixed[value] = array

    def _segment(self, value: Value) -> tuple[tuple[str, ...], tuple[Value, ...]]:
        """The layers since the last compared tensors, one with weights first; and those tensors."""
        sources: dict[Value, None] = {}
        nodes, pending = [], [value]
        while pending:
            each = pending.pop()
            if each in self.findings:
                sources[each] = None
            elif each.node and each in self._varying and each.node not in self._claimed:
                self._claimed.add(each.node)
                nodes.append(each.node)
                pending.extend(x for x in each.node.inputs if x is not None)
        nodes.sort(key=lambda node: (-self._rank_of(node), node.output.serial))
        names = tuple(dict.fromkeys(node.layer for node in nodes if node.layer))
        own = (value.node and value.node.layer) or self.tensor_name(value)
        return names or (own,), tuple(sources)

    def _rank_of(self, node: Node) -> int:
        """A segment is named after its node of highest rank, which is one that has weights."""
        if norms.is_discrete(self.clean[node.output]):
            return -1
        if node.primitive.integer_form is IntegerForm.WEIGHTED:
            factors = node.operands.x, node.operands.weights
            return 2 if self._varying.issuperset(factors) else 3
        if node.primitive is p.gather:
            return 0 if node.operands.x in self._varying else 3
        return 1 if subgraphs(node) else 0

    def tensor_name(self, value: Value) -> str:
        ports = (
            *zip(self.graph.outputs, self.graph.output_ports, strict=False),
            *zip(self.graph.inputs, self.graph.input_ports, strict=False),
        )
        unlabelled = next((port.name for each, port in ports if each is value), "")
        return value.label.name if value.label else unlabelled

    def rerun(self, value: Value, array: Array, targets: Sequence[Value]) -> float:
        """The worst error among `targets` when `value` is `array` and all else is right."""
        changed = {value: array}
        last = max(target.serial for target in targets)
        try:
            for node in self.graph.nodes:
                if node.output.serial <= last and any(x in changed for x in node.inputs):
                    changed.update(self._evaluated(node, changed))
        except OperandError:
            return math.inf
        return max((self.error_in(y, changed[y]) for y in targets if y in changed), default=0.0)

    def error_in(self, value: Value, array: Array, against: Array | None = None) -> float:
        """Relative to the value's own norm."""
        clean = self.clean[value]
        against = clean if against is None else against
        if array.shape != against.shape or norms.is_discrete(clean):
            return norms.relative_error(array, against)
        zero_point = zero_point_of(value)
        signal = clean.astype(np.int32) - zero_point if zero_point else norms.finite_part(clean)
        return norms.ratio(norms.energy(norms.difference(array, against)), norms.energy(signal))

    def made_by(self, finding: Finding) -> float:
        return self.error_in(finding.value, finding.seen.array, finding.expected)

    def channel_ranges(self, finding: Finding) -> Array | None:
        clean = self.clean[finding.value]
        if clean.dtype.kind != "f" or clean.ndim < 2 or not clean.size:
            return None
        rows = np.moveaxis(norms.finite_part(clean), finding.seen.channel_axis, -1)
        ranges: Array = np.abs(rows).max(axis=tuple(range(rows.ndim - 1)))
        return ranges if np.count_nonzero(ranges) >= _FEWEST_CHANNELS else None

    def outlier(self, finding: Finding) -> tuple[int | None, float]:
        """The channel with the widest range, and that range over the median one."""
        ranges = self.channel_ranges(finding)
        if ranges is None:
            return None, 1.0
        return int(ranges.argmax()), float(ranges.max()) / float(np.median(ranges[ranges > 0]))

    def _suspicion(self, finding: Finding) -> float:
        """The error made, relative to a typical channel, since an outlier inflates the norm."""
        made, ranges = self.made_by(finding), self.channel_ranges(finding)
        if ranges is None:
            return made
        typical = float(np.median(ranges[ranges > 0]))
        return made * max(1.0, math.sqrt(norms.energy(ranges) / len(ranges)) / typical)

    def _measure_effects(self) -> None:
        suspicion = {value: self._suspicion(x) for value, x in self.findings.items()}
        ranked = sorted(suspicion, key=lambda value: -suspicion[value])[:_MOST_EFFECTS_MEASURED]
        for value in ranked:
            if suspicion[value] and suspicion[value] >= _NEGLIGIBLE_SHARE * suspicion[ranked[0]]:
                finding = self.findings[value]
                finding.effect = self.rerun(value, self._with_error(finding), self.graph.outputs)

    def _with_error(self, finding: Finding) -> Array:
        clean, made = self.clean[finding.value], finding.made
        if norms.is_discrete(clean):
            return np.where(made != 0, finding.seen.array, clean)
        with np.errstate(invalid="ignore", over="ignore"):
            wrong = np.where(np.isfinite(made), clean + made, finding.seen.array)
            if clean.dtype.kind != "f":
                wrong = wrong.clip(np.iinfo(clean.dtype).min, np.iinfo(clean.dtype).max)
            return wrong.astype(clean.dtype)

    def worst(self) -> Finding | None:
        """The first of the layers whose own error costs the outputs most."""
        measured = [x for x in self.findings.values() if x.effect]
        return max(measured, key=lambda x: x.effect or 0.0, default=None)

    def rows(self) -> list[LayerParity]:
        """In the order of execution, without the shape arithmetic and the inputs that agree."""
        rows = []
        for value, finding in self.findings.items():
            clean, made = self.clean[value], self.made_by(finding)
            if not clean.size or (not made and (norms.is_discrete(clean) or not value.node)):
                continue
            ordinary, (channel, ratio) = norms.finite_part(clean), self.outlier(finding)
            rows.append(
                LayerParity(
                    name=finding.layers[0],
                    tensor=self.tensor_name(value),
                    fused=finding.layers[1:],
                    made=made,
                    inherited=self.error_in(value, finding.expected),
                    total=self.error_in(value, finding.seen.array),
                    effect=finding.effect,
                    low=float(ordinary.min()),
                    high=float(ordinary.max()),
                    outlier_channel=channel,
                    outlier_ratio=ratio,
                )
            )
        return rows
