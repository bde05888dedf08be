"""Giving a user the intermediate tensors of a run, by the names of the source."""

from __future__ import annotations

import difflib
import os
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edgeflow_converter.importers.downloads import local_source
from edgeflow_converter.ir import Array, Graph, Value
from edgeflow_converter.ir.evaluate import evaluate_node
from edgeflow_converter.parity.sources import imported_like, source_graph, with_states
from edgeflow_converter.parity.tensors import (
    by_value,
    known_signature,
    labelled_values,
    observation,
    observe,
)
from edgeflow_converter.samples import SampleError, input_specs
from edgeflow_converter.samples.fitting import retyped
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import Interpreter


class TensorReader:
    """Runs one signature of `interpreter`, whose file is `model`, and keeps the tensors `names`."""

    def __init__(
        self,
        interpreter: Interpreter,
        model: str | os.PathLike[str] | bytes,
        signature: str,
        names: Sequence[str] | None,
        source: object = None,
    ) -> None:
        self._interpreter, self._signature = interpreter, signature
        converted = read_program(model)
        self._graph = converted.signatures[signature]
        self._source = None
        if source is not None:
            pairs = converted.provenance.state_pairs
            program = with_states(imported_like(source, interpreter), pairs).program
            self._source = source_graph(program, interpreter, signature)
        named = self._source or self._graph
        self._values = labelled_values(named)
        known = _by_layer(named) | {name: name for name in self._values}
        for name in names or ():
            if name not in known:
                nearest = difflib.get_close_matches(name, known, cutoff=0)
                listed = ", ".join(f'"{each}"' for each in nearest) or "none"
                hint = "" if self._source else ". For one that was fused away, give the source too"
                raise SampleError(f'there is no tensor "{name}"; the nearest are {listed}{hint}')
        self._tensors = {name: known[name] for name in (self._values if names is None else names)}

    def run(self, feeds: Mapping[str, ArrayLike]) -> tuple[dict[str, Array], dict[str, Array]]:
        """The tensors, and the model's outputs."""
        state = self._interpreter.get_state() if self._source else {}
        wanted = self._values if self._source else set(self._tensors.values())
        found, outputs = observe(self._interpreter, self._graph, self._signature, feeds, wanted)
        if self._source:
            known = self._arguments(self._source, feeds, state)
            for value, seen in by_value(self._values, found).items():
                known[value] = seen.array.astype(value.dtype, copy=False)
            for tensor in self._tensors.values():
                if tensor not in found and (label := self._values[tensor].label):
                    found[tensor] = observation(_recomputed(self._values[tensor], known), label)
        return {name: found[tensor].array for name, tensor in self._tensors.items()}, outputs

    def _arguments(
        self, source: Graph, feeds: Mapping[str, ArrayLike], state: Mapping[str, Array]
    ) -> dict[Value, Array]:
        ports = zip(
            input_specs(source), self._interpreter.signatures[self._signature].inputs, strict=True
        )
        inputs = [retyped(np.asarray(feeds[x.name]), own, x) for x, own in ports]
        states = [state.get(each.name, each.initial) for each in source.states]
        return dict(zip(source.inputs, inputs + states, strict=True))


def _by_layer(graph: Graph) -> dict[str, str]:
    """A layer's name stands for its last tensor."""
    return {node.layer: y.label.name for node in graph.nodes for y in node.outputs if y.label}


def _recomputed(value: Value, known: dict[Value, Array]) -> Array:
    """By the source's own nodes, from the nearest known values, which it adds to."""
    needed, pending = set(), [value]
    while pending:
        each = pending.pop()
        if each not in known and each.node and each.node not in needed:
            needed.add(each.node)
            pending.extend(x for x in each.node.inputs if x is not None)
    for node in sorted(needed, key=lambda node: node.output.serial):
        operands = [None if x is None else known.get(x, x.array) for x in node.inputs]
        for y, array in zip(node.outputs, evaluate_node(node, operands), strict=True):
            known.setdefault(y, array)
    return known[value]


def read_tensors(
    model: str | os.PathLike[str] | bytes,
    feeds: Mapping[str, ArrayLike],
    names: Sequence[str] | None = None,
    *,
    source: object = None,
    signature: str | None = None,
) -> dict[str, Array]:
    """Intermediate tensors of one run, by the source's tensor or layer names; all by default.

    They have the source's layout, and those that edgeflow quantized are floats again. One that
    fusion left out of the model needs `source`, whose layers then compute it from the nearest
    tensors of the run. Reading changes no result.
    """
    model = local_source(model)
    interpreter = Interpreter(model)
    signature = known_signature(signature, interpreter.signatures)
    names = [names] if isinstance(names, str) else names
    return TensorReader(interpreter, model, signature, names, source).run(feeds)[0]
