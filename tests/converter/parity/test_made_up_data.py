"""Files from real exporters get noise that they accept."""

from pathlib import Path

import pytest

from edgeflow_converter import convert
from edgeflow_converter.parity import verify

ONNX = Path(__file__).parents[1] / "onnx"
CACHES = {"past_key_values.*": "present.*"}


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("decoders/genai_llama", None),
        ("decoders/genai_llama", CACHES),
        ("decoders/optimum_llama", None),
        ("decoders/optimum_llama", CACHES),
        ("optimized/bert", None),
        ("optimized/gpt2", None),
    ],
)
def test_a_model_with_tokens_masks_and_caches_is_verified_without_data(tmp_path, name, state):
    source = ONNX / f"{name}.onnx"
    report = verify(source, convert(source, tmp_path / "m.eflow", state=state).path)
    assert (report.status, report.unchecked) == ("passed", ())
