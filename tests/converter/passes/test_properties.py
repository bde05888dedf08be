"""The passes on random graphs. EDGEFLOW_RANDOM_GRAPHS sets how many."""

import io
import os

import numpy as np
import pytest

from edgeflow_converter.analysis.independent_rows import has_independent_rows
from edgeflow_converter.analysis.verifier import verify_program
from edgeflow_converter.ir import Program, evaluate
from edgeflow_converter.passes import optimize
from edgeflow_converter.serialization import read_program, write_program
from support.random_graphs import RandomGraph

COUNT = int(os.environ.get("EDGEFLOW_RANDOM_GRAPHS", 200))
PER_TEST = 100


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, 0, 1e-4 * max(1, abs(expected).max()))


def run(graph, feeds):
    """The outputs, and the labelled values as the source's tensors."""
    labelled = []

    def observe(node, arrays):
        pairs = zip(node.outputs, arrays, strict=True)
        labelled.extend((y.label, array) for y, array in pairs if y.label)

    outputs = evaluate(graph, feeds, observe)
    return outputs, [
        (x.name, array.transpose(x.axes) if x.axes else array) for x, array in labelled
    ]


def check(seed):
    source = RandomGraph(seed)
    program = optimize(Program({"main": source.graph}))
    verify_program(program)
    write_program(program, file := io.BytesIO())
    stored = read_program(file.getvalue()).signatures["main"]
    assert len(stored.nodes) == len(program.signatures["main"].nodes)
    for _ in range(2):
        feeds = source.feeds()
        (expected, tensors), (actual, labelled) = run(source.graph, feeds), run(stored, feeds)
        for got, wanted in zip(actual, expected, strict=True):
            assert_close(got, wanted)
        for name, array in labelled:
            assert_close(array, dict(tensors)[name])
    if has_independent_rows(program.signatures["main"]):
        joined = evaluate(stored, [np.concatenate([x * 2 + 1, x]) for x in feeds])
        for got, wanted in zip(joined, expected, strict=True):
            assert_close(got[len(wanted) :], wanted)


@pytest.mark.parametrize("first", range(0, COUNT, PER_TEST))
def test_results_labels_and_independent_rows_survive_passes_and_storage(first):
    for seed in range(first, min(first + PER_TEST, COUNT)):
        try:
            check(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
