"""The reference for our own models and functions: running them eagerly."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from edgeflow.core import TensorSpec, convert_to_tensor, nest, observing
from edgeflow.core.tracing import input_names, output_names, record
from edgeflow_converter.importers.engine import Arrays, Engine

# A Python function and its arguments' TensorSpecs, by signature.
Signatures: TypeAlias = Mapping[str, tuple[Callable[..., Any], Sequence[Any]]]


@contextmanager
def eager_engine(signatures: Signatures) -> Iterator[Engine]:
    """Variables that the functions assign get their values back afterwards."""
    recordings = {name: record(*signature) for name, signature in signatures.items()}
    before = {v: v.numpy().copy() for each in recordings.values() for v in each.assigned}

    def reset() -> None:
        for variable, value in before.items():
            variable.assign(value)

    def observed_run(name: str, feeds: Arrays, seen: Arrays) -> Arrays:
        function, specs = signatures[name]
        names = iter(input_names(function, specs))
        arguments = nest.map_structure(
            lambda x: convert_to_tensor(feeds[next(names)]) if isinstance(x, TensorSpec) else x,
            specs,
        )
        # An observer also keeps inner ef.functions off the runtime.
        with observing(seen.__setitem__):
            results = [np.array(y) for y in nest.flatten(function(*arguments)) if y is not None]
        return dict(zip(output_names(recordings[name].results), results, strict=True))

    def run(name: str, feeds: Arrays) -> Arrays:
        return observed_run(name, feeds, {})

    def intermediates(name: str, feeds: Arrays) -> Arrays:
        seen: Arrays = {}
        outputs = observed_run(name, feeds, seen)
        return seen | outputs

    try:
        yield Engine("the eager trainer", run, intermediates, reset)
    finally:
        reset()
