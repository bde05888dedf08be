"""How much error each output may have, as a share of its variation."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Node, Program, Value
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_converter.ir.provenance import Provenance
from edgeflow_converter.samples import SampleError

# A source that came quantized is held to "float32": the file should compute just what it does.
TOLERANCES = {"float32": 3e-4, "float16": 1e-2, "dynamic": 0.1, "int8": 0.05, "int4": 0.3}
# A language model is also held to this mean divergence of its probabilities, in nats a token.
MOST_DIVERGENCE = {"float32": 1e-5, "float16": 1e-3, "dynamic": 0.03, "int4": 0.3}
# In a dict of tolerances, the key for the outputs that are not named.
OTHER_OUTPUTS = "*"

Tolerance: TypeAlias = float | Mapping[str, float] | None


@dataclass(frozen=True)
class Bound:
    """`is_given` where the user chose it, so that nothing excuses a miss."""

    tolerance: float
    is_given: bool


def given_tolerances(tolerance: Tolerance, outputs: Collection[str]) -> dict[str, float]:
    if tolerance is None:
        return {}
    given = dict(tolerance) if isinstance(tolerance, Mapping) else {OTHER_OUTPUTS: tolerance}
    for name, value in given.items():
        if name != OTHER_OUTPUTS and name not in outputs:
            listed = ", ".join(f'"{each}"' for each in outputs)
            raise SampleError(f'there is a tolerance for "{name}", but the outputs are {listed}')
        if not value >= 0:
            raise SampleError(f"the tolerance must be 0 or more, not {value}")
    return given


def output_bounds(graph: Graph, provenance: Provenance, given: Mapping[str, float]) -> list[Bound]:
    """For each output port of a source's graph."""
    in_half_precision = _computed_in_float16(graph)
    bounds = []
    for port, value in zip(graph.output_ports, graph.outputs, strict=False):
        chosen = given.get(port.name, given.get(OTHER_OUTPUTS, provenance.max_error))
        if chosen is not None:
            bounds.append(Bound(chosen, is_given=True))
            continue
        of_source = TOLERANCES["float16" if value in in_half_precision else "float32"]
        of_mode = TOLERANCES.get(provenance.mode or "float32", TOLERANCES["int8"])
        bounds.append(Bound(max(of_source, of_mode), is_given=False))
    return bounds


def precision_of(program: Program) -> str:
    """A name for the coarsest numbers in a source. It decides no tolerance."""
    nodes = [node for graph in program.signatures.values() for node in graph.all_nodes()]
    if any(node.primitive in (p.quantize, p.dequantize) for node in nodes):
        return "quantized"
    return "float16" if any(map(gives_float16, nodes)) else "float32"


def gives_float16(node: Node) -> bool:
    inner = (each for graph in subgraphs(node).values() for each in graph.nodes)
    return any(y.dtype == np.float16 for y in node.outputs) or any(map(gives_float16, inner))


def _computed_in_float16(graph: Graph) -> set[Value]:
    """The values that depend on the inputs through some float16 result."""
    varying, found = set(graph.inputs), set[Value]()
    for node in graph.nodes:
        if any(x in varying for x in node.inputs):
            varying.update(node.outputs)
            if gives_float16(node) or any(x in found for x in node.inputs):
                found.update(node.outputs)
    return found
