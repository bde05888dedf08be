"""Small valid models for the fuzzer to start from. Most store inputs that they take."""

import functools

import numpy as np

from edgeflow_converter.ir import Program
from edgeflow_converter.passes import optimize
from edgeflow_converter.primitives import TABLE
from edgeflow_converter.serialization import SelfTest
from support.device_models import (
    LARGE_SIDE,
    MODES,
    cnn_model,
    converted,
    learner,
    primitive_case,
    sample_model,
    written,
)

_CASES = 16
_KEPT = 6
LARGEST_SEED = 24_000


def _primitive_seeds(name):
    """The smallest cases, but for those that are empty."""
    drawn = [primitive_case(name, index) for index in range(_CASES)]

    def size(case):
        graph, arrays = case
        operands = [x.array for node in graph.nodes for x in node.inputs if x is not None]
        sizes = [x.nbytes for x in [*arrays, *operands] if x is not None]
        return sum(sizes) if all(sizes) and graph.nodes else np.inf

    for place, (graph, arrays) in enumerate(sorted(drawn, key=size)[:_KEPT]):
        program = Program({"main": graph})
        yield written(optimize(program) if place % 2 else program, [SelfTest("main", arrays, 0)])


@functools.cache
def seeds():
    """By a name for its file."""
    found = {f"cnn-{mode}": cnn_model(mode, self_test=True) for mode in MODES}
    for name in TABLE:
        found |= {f"{name}-{i}": model for i, model in enumerate(_primitive_seeds(name))}
    found |= {f"chain-{mode}": cnn_model(mode, side=LARGE_SIDE) for mode in (None, "int8")}
    found |= {"sample": sample_model(), "learner": converted(learner())}
    return {name: model for name, model in found.items() if len(model) <= LARGEST_SEED}
