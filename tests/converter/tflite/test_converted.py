"""Files that TensorFlow's converter wrote (see fixtures/make.py) give what LiteRT gives."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from edgeflow_converter import ir
from edgeflow_converter.tflite import import_tflite
from support.tflite_models import assert_matches_litert, noise

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(
    ("name", "shapes", "tolerance"),
    [
        ("any_size", [(1, 5, 7, 2), (3, 8, 4, 2)], 1e-5),
        ("recurrent", [(1, 5, 2)], 1e-5),
        ("lists", [(1, 2), (6, 2)], 1e-5),
        ("growing", [(2, 3), (10, 3)], 1e-5),
        ("spectrogram", [(12,), (45,)], 1e-5),
        ("int8", [(1, 6, 6, 2)], 2e-3),
        ("int16", [(1, 6, 6, 2)], 1e-4),
    ],
)
def test_converted_models(name, shapes, tolerance):
    content = (FIXTURES / f"{name}.tflite").read_bytes()
    for shape in shapes:
        assert_matches_litert(content, [noise(*shape)], tolerance=tolerance)


def test_signatures_share_the_variables_that_change_in_loops_and_branches():
    path = FIXTURES / "accumulator.tflite"
    program, engine = import_tflite(path), Interpreter(str(path))
    assert list(program.signatures) == ["add", "scaled"]
    states = {state.name: state.initial for state in program.signatures["add"].states}
    assert sorted(x.tolist() for x in states.values() if x.ndim) == [[1, 2, 3]]  # gain is constant
    add = {"amount": noise(3), "times": np.array(5, np.int32)}
    for name, feeds in [("add", add), ("scaled", {"factor": np.array(2, np.float32)})] * 2:
        graph = program.signatures[name]
        arguments = [feeds[port.name] for port in graph.input_ports]
        results = ir.evaluate(graph, arguments + [states[state.name] for state in graph.states])
        expected = engine.get_signature_runner(name)(**feeds)
        for port, actual in zip(graph.output_ports, results, strict=False):
            np.testing.assert_allclose(actual, expected.pop(port.name), 1e-6)
        assert not expected
        states.update(
            zip((s.name for s in graph.states), results[len(graph.output_ports) :], strict=True)
        )
