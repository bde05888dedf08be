"""The steps of the int8 mode: measure, equalize, measure again, and choose the scales."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, Graph, Node, Program, Value
from edgeflow_converter.ir.rewrite import Inputs, Results, apply, rewrite_program
from edgeflow_converter.passes import epilogues
from edgeflow_converter.passes.matching import ACTIVATION
from edgeflow_converter.passes.rewriter import Rules
from edgeflow_converter.primitives import Activation
from edgeflow_converter.quantization import equalization, layers
from edgeflow_converter.quantization.calibration import Samples, require_finite, watch
from edgeflow_converter.quantization.integer_graph import Calibration, IntegerWriter
from edgeflow_converter.quantization.placement import Limits, Placement, PortTypes, place
from edgeflow_converter.quantization.ranges import Channels, Histogram, QuantizationParams
from edgeflow_converter.quantization.weights import Weights

# A sequence is quantized row by row at run time if one scale for all of it would make this many
# times the error.
_UNEVEN = 2.0
# A slice stays in float if the scale of the whole tensor is this many times its own best scale.
_TOO_COARSE = 4.0
# Puts an activation back into its layer where no rounding came to lie between the two.
_REJOIN = Rules()
_REJOIN.on(p.activation)(epilogues.activation)
_NO_ACTIVATION = {"activation": Activation.NONE, "alpha": 0.0, "beta": 0.0}


def channel_ranges(program: Program, samples: Samples) -> dict[Value, Array]:
    seen: dict[Value, Channels] = defaultdict(Channels)
    watch(program, samples, equalization.layer_inputs(program), lambda x, *got: seen[x].add(*got))
    for value, channels in seen.items():
        require_finite(value, channels.largest)
    return {value: channels.largest for value, channels in seen.items()}


def _with_activations_apart(program: Program, ports: PortTypes) -> Program:
    """An integer layer can only clamp. Any other activation is split off, to become a table."""
    everything = set(layers.weighted_nodes(program))
    stored = place(program, everything, ports, Limits()).stored

    def rule(node: Node, operands: Inputs) -> Results:
        if node not in everything or not layers.is_layer(node) or node.output not in stored:
            return None
        if node.attributes["activation"] in (Activation.NONE, Activation.CLAMP):
            return None
        (y,) = apply(node, operands, **_NO_ACTIVATION)
        return _activated_like(node, y)

    return rewrite_program(program, rule)[0]


def _with_infinite_biases_apart(program: Program) -> Program:
    """A bias of -inf switches a class off. No integer holds that, so it is added in float."""

    def rule(node: Node, operands: Inputs) -> Value | None:
        bias = node.operands.bias if layers.is_layer(node) else None
        if bias is None or bias.array is None or (finite := np.isfinite(bias.array)).all():
            return None
        (y,) = apply(node, operands, bias=np.where(finite, bias.array, 0), **_NO_ACTIVATION)
        return _activated_like(node, y + np.where(finite, 0, bias.array))

    return rewrite_program(program, rule)[0]


def _activated_like(layer: Node, x: Value) -> Value:
    if layer.attributes["activation"] == Activation.NONE:
        return x
    return p.activation(x, **layer.attributes_named(*ACTIVATION))


def _useful_span(graph: Graph, value: Value) -> tuple[float, float] | None:
    """If only an activation reads the value, the range beyond which its result does not change."""
    reader, *others = graph.users[value] or [None]
    if others or reader is None or reader.primitive is not p.activation:
        return None
    kind, alpha, beta = (reader.attributes[name] for name in ("activation", "alpha", "beta"))
    return p.ACTIVATIONS[kind].active_range(alpha, beta)


def _calibrate(
    program: Program, samples: Samples, wanted: Collection[Value], headroom: bool
) -> Calibration:
    histograms: dict[Value, Histogram] = defaultdict(Histogram)
    inputs, graphs = equalization.layer_inputs(program), program.signatures.values()
    sequences = {
        x for x in wanted if x.ndim > 2 and x in inputs and inputs[x][0].primitive is p.matmul
    }
    channels: dict[Value, Channels] = {}
    spans = {x: _useful_span(graph, x) for graph in graphs for x in graph.users if x in wanted}

    def see(value: Value, array: Array, count: int) -> None:
        if value in inputs:
            channels.setdefault(value, Channels(by_row=value in sequences)).add(array, count)
        if value in wanted:
            span = spans.get(value)
            histograms[value].add(np.clip(array, *span) if span else array, count)
            require_finite(value, histograms[value].low, histograms[value].high)

    watch(program, samples, {*wanted, *inputs}, see)
    for value in wanted:
        if value.array is not None and value.array.size:
            see(value, value.array, 1)
    # An output is never clipped, since that would make its highest scores equal.
    outputs = {y for graph in graphs for y in graph.outputs}
    params = {
        x: histograms[x].min_max_params() if x in outputs else histograms[x].best_params()
        for x in wanted
    }
    if headroom:
        params = {x: histograms[x].with_headroom(params) for x, params in params.items()}
    uneven = {
        x
        for x in sequences & channels.keys()
        if x.node and histograms[x].error_with(params[x]) > _UNEVEN**2 * channels[x].row_error
    }
    return Calibration(params, {x: each.mean for x, each in channels.items()}, uneven=uneven)


class IntegerModel:
    """A calibrated program, which can be written with any of its layers on integers.

    `any_layers` says that some layers may stay in float. Tensors that would have shared a scale
    may then need their own, so all are measured. The layers named in `exempt` are computed in
    float, whether or not they have weights. `learned` has the scales and zero points from
    training; with it, only those tensors and any integer inputs and outputs are quantized.
    `headroom` widens the ranges, so that data unlike the samples is clipped less.
    """

    def __init__(
        self,
        program: Program,
        samples: Samples,
        learned: Mapping[Value, QuantizationParams] | None,
        *,
        ports: PortTypes,
        any_layers: bool,
        exempt: Collection[str] = (),
        headroom: bool = False,
    ) -> None:
        if ports and (missing := program.signatures.keys() - samples.keys()):
            raise ConversionError(
                "integer inputs and outputs need calibration data for each signature, "
                f'but "{min(missing)}" has none'
            )
        trained, learned = learned is not None, learned or {}
        if not trained:
            program = _with_activations_apart(_with_infinite_biases_apart(program), ports)
        self.program = program
        self.weights = Weights(self.program)
        self._ports, graphs = ports, self.program.signatures
        self._calibrated = Program(
            {name: graphs[name] for name in graphs if trained or name in samples}
        )
        ends = (
            x
            for graph in graphs.values()
            for x in (*ports.inputs_of(graph), *ports.outputs_of(graph))
        )
        self._limits = Limits({*learned, *ends} if trained else None)
        roundable = set(filter(self.weights.is_roundable, layers.weighted_nodes(self.program)))
        owners = self._placed(roundable).owners
        parts = [x for x in owners if x.made_by(p.strided_slice, p.gather) and not trained]
        # Sequences and slices may turn out to stay in float, which changes who shares a scale.
        any_layers |= any(n.primitive is p.matmul and n.operands.x.ndim > 2 for n in roundable)
        any_layers |= bool(parts)
        wanted = set(owners if any_layers else owners.values()) - learned.keys()
        measured = (
            _calibrate(self.program, samples, wanted, headroom) if samples else Calibration({}, {})
        )
        self._calibration = replace(
            measured, params={**measured.params, **learned}, learned=learned
        )
        params = self._calibration.params
        too_coarse = {x for x in parts if params[owners[x]].scale > _TOO_COARSE * params[x].scale}
        nodes = layers.all_nodes(self.program) if exempt else ()
        kept = {y for node in nodes if layers.name_of(node) in exempt for y in node.outputs}
        self._limits = replace(self._limits, floats=too_coarse | kept)

    def _placed(self, chosen: Collection[Node]) -> Placement:
        return place(self._calibrated, chosen, self._ports, self._limits)

    def written(self, chosen: Collection[Node]) -> Program:
        uneven = self._calibration.uneven
        placement = self._placed({node for node in chosen if node.operands.x not in uneven})

        def write(graph: Graph) -> Graph:
            writer = IntegerWriter(placement, self._calibration, chosen, self.weights)
            return _REJOIN(writer.graph(graph, self._ports))

        signatures = {name: write(graph) for name, graph in self.program.signatures.items()}
        return replace(self.program, signatures=signatures)
