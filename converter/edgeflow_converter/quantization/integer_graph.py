"""The int8 mode: writing quantize and dequantize around the layers, on calibrated grids."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgeflow_converter.ir import Array, DType, Graph, Label, Node, Port, TensorType, Value, layer
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization import compression, layers
from edgeflow_converter.quantization.placement import Placement, PortTypes
from edgeflow_converter.quantization.ranges import Grid
from edgeflow_converter.quantization.rounding import scales_for_pairs
from edgeflow_converter.quantization.weights import Weights

# The kernels add the bias to an int32 sum, in steps of the input's scale times the weights'.
_MOST_BIAS_STEPS = 2.0**29


@dataclass(frozen=True)
class Calibration:
    grids: Mapping[Value, Grid]
    # Of each channel of the layers' inputs, where it was measured.
    means: Mapping[Value, Array]
    # The tensors whose rounding the model was trained with. Float layers too read them rounded.
    learned: Collection[Value] = ()
    # Sequences whose steps differ so much in size that each needs a range of its own.
    uneven: Collection[Value] = ()


def _on_grid(label: Label | None, grid: Grid) -> Label | None:
    if label is None:
        return None
    scale = tuple(factor * grid.scale for factor in label.scale or (1.0,))
    return replace(label, scale=scale, zero_point=grid.zero_point)


class IntegerWriter:
    """Makes the graphs of one choice of layers. `placement` covers all the signatures."""

    def __init__(
        self,
        placement: Placement,
        calibration: Calibration,
        chosen: Collection[Node],
        weights: Weights,
    ) -> None:
        self.placement, self.calibration = placement, calibration
        self.chosen, self.weights = chosen, weights
        # For each old value: the new one with its floats, its integers, and those as floats.
        self.floats: dict[Any, Any] = {}
        self.integers: dict[Value, Value] = {}
        self.rounded: dict[Value, Value] = {}
        self.types: dict[Value, DType] = {}

    def graph(self, graph: Graph, types: PortTypes) -> Graph:
        taken, given = types.inputs_of(graph), types.outputs_of(graph)
        self.types = given | taken
        inputs = tuple(self._integer_input(x) if x in taken else x for x in graph.inputs)
        for node in graph.nodes:
            with layer(node.layer):
                self._node(node)
        outputs = [self.floats.get(y, y) for y in graph.outputs]
        for place, y in enumerate(graph.outputs[: len(graph.output_ports)]):
            if y in given:
                grid = self._grid(y).of_type(given[y])
                outputs[place] = (
                    self._integers(y) if y not in taken else grid.quantize(outputs[place])
                )

        def described(ports: Sequence[Port], values: Sequence[Value], typed: Any) -> Any:
            grids = (self._grid(x).of_type(typed[x]) if x in typed else None for x in values)
            pairs = zip(ports, grids, strict=False)
            return tuple(Port(x.name, g.scale, g.zero_point) if g else x for x, g in pairs)

        input_ports = described(graph.input_ports, graph.inputs, taken)
        output_ports = described(graph.output_ports, graph.outputs, given)
        return Graph(inputs, tuple(outputs), input_ports, output_ports, graph.states)

    def _grid(self, value: Value) -> Grid:
        grid = self.calibration.grids[self.placement.owners[value]]
        return grid.of_type(self.types.get(value, grid.dtype))

    def _integer_input(self, x: Value) -> Value:
        self.integers[x] = Value(TensorType(self.types[x], x.shape))
        self.integers[x].label = _on_grid(x.label, self._grid(x))
        self.floats[x] = self._rounded(x)
        return self.integers[x]

    def _integers(self, value: Value) -> Value:
        if value not in self.integers:
            self.integers[value] = self._grid(value).quantize(self.floats.get(value, value))
        return self.integers[value]

    def _rounded(self, value: Value) -> Value:
        if value not in self.rounded:
            self.rounded[value] = self._grid(value).dequantize(self._integers(value))
        return self.rounded[value]

    def _node(self, node: Node) -> None:
        operands = [self.floats.get(x, x) for x in node.inputs]
        if layers.is_layer(node) and (x := node.inputs[0]) in self.calibration.learned:
            grid = self.calibration.grids[x]
            operands[0] = grid.dequantize(grid.quantize(operands[0]))
        if node in self.placement.layers:
            results = self._layer(node, operands)
        else:  # Layers on uneven sequences, or in loops and branches, find ranges as they run.
            form = compression.dynamic
            results = compression.compress_node(node, operands, form, self.chosen, self.weights)
        for old, new in zip(node.outputs, results or apply(node, operands), strict=True):
            self.floats[old] = new
            if old in self.placement.stored:
                self.floats[old] = self._rounded(old)
                self.integers[old].label = _on_grid(old.label, self._grid(old))
            elif new.node:
                new.label = old.label

    def _least_scales(self, node: Node) -> Array | float:
        """Coarser weights for a channel whose bias would overflow; they count for nothing in it."""
        least: Any = 0.0
        for each in self.weights.sharers(node):
            bias = each.inputs[2] if each in self.placement.layers else None
            if bias is not None and bias.array is not None:
                step = self._grid(each.inputs[0]).scale
                least = np.maximum(least, np.abs(bias.array.astype(np.float64)) / step)
        return least / _MOST_BIAS_STEPS  # type: ignore[no-any-return]

    def _layer(self, node: Node, operands: list[Any]) -> Any:
        x, weights, bias, residual = node.inputs
        least = self._least_scales(node)
        # Trained weights keep the rounding that they were trained under.
        if weights.ndim == 4 and weights.shape[:2] == (1, 1) and not self.calibration.learned:
            least = np.maximum(least, scales_for_pairs(weights.array[0, 0]))
        rounded = self.weights.int8(node, least)
        operands[:2] = self._rounded(x), rounded.value()
        if x in self.calibration.means and (bias is None or bias.array is not None):
            # Rounding errors times an input that is not zero on average shift the result.
            mean = self.calibration.means[x].astype(FLOAT32)
            errors = layers.rows_multiplied(node, mean, rounded.floats() - weights.array)
            shift = errors.reshape(-1, errors.shape[-1]).sum(0)
            operands[2] = (0 if bias is None else bias.array) - shift
        if residual is not None and node.output in self.placement.stored:
            operands[3] = self._rounded(residual)
        return apply(node, operands)
