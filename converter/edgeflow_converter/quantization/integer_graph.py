"""The int8 mode: writing quantize and dequantize around the layers, with calibrated scales."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter.ir import Array, DType, Graph, Label, Node, Port, TensorType, Value, layer
from edgeflow_converter.ir.rebuilder import Inputs, Rebuilder, apply, set_label
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization import compression, layers
from edgeflow_converter.quantization.placement import Placement, PortTypes
from edgeflow_converter.quantization.ranges import QuantizationParams
from edgeflow_converter.quantization.rounding import scales_for_pairs
from edgeflow_converter.quantization.weights import Weights

# The kernels add the bias to an int32 sum, in steps of the input's scale times the weights'.
_MOST_BIAS_STEPS = 2.0**29


@dataclass(frozen=True)
class Calibration:
    params: Mapping[Value, QuantizationParams]
    # The mean of each channel of the layers' inputs, where it was measured.
    means: Mapping[Value, Array]
    # The tensors whose rounding the model was trained with. Float layers too read them rounded.
    learned: Collection[Value] = ()
    # Sequences whose steps differ so much in size that each needs a range of its own.
    uneven: Collection[Value] = ()


def _quantized_label(label: Label | None, params: QuantizationParams) -> Label | None:
    if label is None:
        return None
    scale = tuple(factor * params.scale for factor in label.scale or (1.0,))
    return replace(label, scale=scale, zero_point=params.zero_point)


class IntegerWriter:
    """Rebuilds one graph with the `chosen` layers on integers."""

    def __init__(
        self,
        placement: Placement,
        calibration: Calibration,
        chosen: Collection[Node],
        weights: Weights,
    ) -> None:
        self.placement, self.calibration = placement, calibration
        self.chosen, self.weights = chosen, weights
        # An old value has up to three new forms: in float, quantized, and dequantized again.
        self.floats = Rebuilder()
        self.integers: dict[Value, Value] = {}
        self.rounded: dict[Value, Value] = {}
        self.types: dict[Value, DType] = {}

    def graph(self, graph: Graph, types: PortTypes) -> Graph:
        input_types, output_types = types.inputs_of(graph), types.outputs_of(graph)
        self.types = output_types | input_types
        inputs = tuple(self._integer_input(x) if x in input_types else x for x in graph.inputs)
        for node in graph.nodes:
            with layer(node.layer):
                self._node(node)
        outputs = [self.floats[y] for y in graph.outputs]
        for place, y in enumerate(graph.outputs[: len(graph.output_ports)]):
            if y in output_types and y in input_types:
                # An input that is also an output may have another type there.
                outputs[place] = self._params(y).of_type(output_types[y]).quantize(outputs[place])
            elif y in output_types:
                outputs[place] = self._integers(y)
        input_ports = self._ports(graph.input_ports, graph.inputs, input_types)
        output_ports = self._ports(graph.output_ports, graph.outputs, output_types)
        return Graph(inputs, tuple(outputs), input_ports, output_ports, graph.states)

    def _ports(
        self, ports: Sequence[Port], values: Sequence[Value], types: Mapping[Value, DType]
    ) -> tuple[Port, ...]:
        """The ports, with a scale and zero point on those that become integers."""
        described = []
        for port, value in zip(ports, values, strict=False):
            if value in types:
                params = self._params(value).of_type(types[value])
                port = Port(port.name, params.scale, params.zero_point)
            described.append(port)
        return tuple(described)

    def _params(self, value: Value) -> QuantizationParams:
        params = self.calibration.params[self.placement.owners[value]]
        return params.of_type(self.types.get(value, params.dtype))

    def _integer_input(self, x: Value) -> Value:
        label = _quantized_label(x.label, self._params(x))
        self.integers[x] = Value(TensorType(self.types[x], x.shape), label=label)
        self.floats.substitute(x, self._rounded(x))
        return self.integers[x]

    def _integers(self, value: Value) -> Value:
        if value not in self.integers:
            self.integers[value] = self._params(value).quantize(self.floats[value])
        return self.integers[value]

    def _rounded(self, value: Value) -> Value:
        if value not in self.rounded:
            self.rounded[value] = self._params(value).dequantize(self._integers(value))
        return self.rounded[value]

    def _node(self, node: Node) -> None:
        inputs = self.floats.inputs_of(node)
        if layers.is_layer(node) and node.operands.x in self.calibration.learned:
            params, named = self.calibration.params[node.operands.x], node.named(inputs)
            inputs = named.replaced(x=params.dequantize(params.quantize(named.x)))
        if node in self.placement.layers:
            results = self._layer(node, inputs)
        else:
            # Layers on uneven sequences, or in loops and branches, find their ranges as they run.
            form = compression.dynamic
            compressed = compression.compress_node(node, inputs, form, self.chosen, self.weights)
            results = compressed or apply(node, inputs)
        for old, new in zip(node.outputs, results, strict=True):
            if old not in self.placement.stored:
                self.floats.record([old], [new])
                continue
            # Only the integers will exist at run time, so they take the label.
            self.integers[old] = self._params(old).quantize(new)
            set_label(self.integers[old], _quantized_label(old.label, self._params(old)))
            self.floats.substitute(old, self._rounded(old))

    def _least_scales(self, node: Node) -> Array | float:
        """For each channel, the smallest scale of its weights at which its bias fits an int32.

        Where that limit binds, the bias is so large that coarser weights make no difference.
        """
        least: Array | float = 0.0
        for each in self.weights.sharers(node):
            bias = each.operands.bias if each in self.placement.layers else None
            if bias is not None and bias.array is not None:
                input_scale = self._params(each.operands.x).scale
                least = np.maximum(least, np.abs(bias.array.astype(np.float64)) / input_scale)
        return least / _MOST_BIAS_STEPS

    def _layer(self, node: Node, inputs: Inputs) -> Sequence[Value]:
        x, bias, residual = node.operands.x, node.operands.bias, node.operands.residual
        weights, least = layers.weights_of(node), self._least_scales(node)
        # Trained weights keep the rounding that they were trained under.
        if weights.ndim == 4 and weights.shape[:2] == (1, 1) and not self.calibration.learned:
            least = np.maximum(least, scales_for_pairs(weights[0, 0]))
        rounded = self.weights.int8(node, least)
        changes: dict[str, object] = {"x": self._rounded(x), "weights": rounded.value()}
        float_bias = 0 if bias is None else bias.array
        if x in self.calibration.means and float_bias is not None:
            # Bias correction: rounding errors times an input whose mean is not 0 shift the result.
            mean = self.calibration.means[x].astype(FLOAT32)
            errors = layers.rows_multiplied(node, mean, rounded.floats() - weights)
            changes["bias"] = float_bias - errors.reshape(-1, errors.shape[-1]).sum(0)
        if residual is not None and node.output in self.placement.stored:
            changes["residual"] = self._rounded(residual)
        return apply(node, inputs, **changes)
