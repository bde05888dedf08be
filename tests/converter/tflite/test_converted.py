"""Files that TensorFlow's converter wrote (see fixtures/make.py) give what LiteRT gives."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import edgeflow_runtime
from edgeflow_converter import convert
from support.tflite_models import assert_close, assert_matches_litert, noise, on_edgeflow, on_litert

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


@pytest.mark.parametrize(
    "name",
    [
        "cnn.custom_hadamard_wi4",
        "cnn.dynamic_wi4_afp32",
        "cnn.static_wi8_ai16",
        "cnn.static_wi8_ai8",
        "cnn.weight_only_wi4_afp32",
        "transformer.dynamic_wi4b32_afp32",
    ],
)
def test_files_of_ai_edge_quantizer(name):
    """Written by benchmarks/quantizer/recipes.py, and named by model and recipe."""
    content = (FIXTURES / "quantizer" / f"{name}.tflite").read_bytes()
    (port,) = Interpreter(model_content=content).get_input_details()
    x = noise(*port["shape"], dtype=port["dtype"])
    if name.startswith("transformer"):
        x %= 48  # its vocabulary
    (expected,), (actual,) = on_litert(content, [x], delegates=True), on_edgeflow(content, [x])
    # The engines round 8-bit activations differently.
    assert_close([actual], [expected], tolerance=0.02 * np.ptp(expected.astype(float)))


def test_signatures_share_the_variables_that_change_in_loops_and_branches(tmp_path):
    path = FIXTURES / "accumulator.tflite"
    ours = edgeflow_runtime.Interpreter(convert(path, tmp_path / "model.eflow").path)
    assert list(ours.signatures) == ["add", "scaled"]
    # The gain never changes, so it is no state.
    assert [x.tolist() for x in ours.get_state().values() if x.ndim] == [[1, 2, 3]]
    add = {"amount": noise(3), "times": np.array(5, np.int32)}
    for _ in range(2):
        theirs = Interpreter(str(path))
        for name, feeds in [("add", add), ("scaled", {"factor": np.array(2, np.float32)})] * 2:
            actual, expected = ours.run(feeds, name), theirs.get_signature_runner(name)(**feeds)
            assert actual.keys() == expected.keys()
            for output in actual:
                np.testing.assert_allclose(actual[output], expected[output], 1e-6)
        ours.reset_state()
