"""The tensors inside the run that went worst, from the model and from the source's engine."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgeflow_converter.importers.engine import Arrays, arguments_of
from edgeflow_converter.ir import Array, Graph, Value
from edgeflow_converter.parity.comparison import Comparison, Run
from edgeflow_converter.parity.tensors import Observation, by_value, labelled_values, observe
from edgeflow_converter.samples.fitting import as_real


@dataclass(frozen=True)
class Side:
    """What one side was given, and what it computed for some values of the source's graph."""

    arguments: list[Array]
    seen: dict[Value, Observation]


@dataclass
class Inspection:
    """`converted` is the file's own graph of the signature."""

    comparison: Comparison
    run: Run
    converted: Graph

    @cached_property
    def feeds(self) -> Arrays:
        return self.comparison.worst_rows(self.run)

    @cached_property
    def model_side(self) -> Side:
        comparison, source = self.comparison, self.comparison.graph
        interpreter, own_feeds = comparison.interpreter, comparison.for_model(self.feeds)
        by_name = labelled_values(source)
        interpreter.set_state(self.run.state)
        found, _ = observe(interpreter, self.converted, comparison.signature, own_feeds, by_name)
        seen = by_value(by_name, found)
        # An observed run goes op by op, so the outputs come from an ordinary one.
        interpreter.set_state(self.run.state)
        outputs = interpreter.run(own_feeds, comparison.signature)
        ports = zip(source.outputs, comparison.outputs, comparison.ports.outputs, strict=False)
        for value, theirs, ours in ports:
            array = outputs[ours.name] if theirs.scale else as_real(outputs[ours.name], ours)
            seen[value] = replace(seen.get(value, Observation(array)), array=array)
        return Side(arguments_of(source, self.feeds, self.run.state), seen)

    @cached_property
    def engine_side(self) -> Side:
        """State that an engine keeps to itself cannot be set, so that starts anew."""
        comparison, source = self.comparison, self.comparison.graph
        engine, pairs = comparison.engine, comparison.provenance.state_pairs
        fed_back = {x.name: self.run.state[x.name] for x in source.states if x.name in pairs}
        engine.reset()
        try:
            arrays = (engine.intermediates or engine.run)(
                comparison.signature, self.feeds | fed_back
            )
        except Exception:  # not every tensor can be made an output; the real outputs must do
            engine.reset()
            arrays, fed_back = engine.run(comparison.signature, self.feeds), {}
        found = {name: Observation(np.asarray(array)) for name, array in arrays.items()}
        seen = by_value(labelled_values(source), found)
        for port, value in zip(source.output_ports, source.outputs, strict=False):
            seen[value] = found[port.name]
        return Side(arguments_of(source, self.feeds, fed_back), seen)
