"""How `convert` and `verify` give their verdict."""

import sys
from pathlib import Path

import numpy as np

import edgeflow as ef
from edgeflow.cli import reporting
from edgeflow_converter.parity import tracing
from support import small_models as models


def test_strict_exits_1_where_only_the_import_could_be_the_reference(edgeflow, monkeypatch):
    edgeflow("verify cnn.onnx cnn.eflow --strict")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "not all of it was checked" in edgeflow("verify cnn.onnx cnn.eflow").out
    result = edgeflow("verify cnn.onnx cnn.eflow --strict --json", 1).json
    assert result["passed"] and "ONNX Runtime is not installed" in result["unchecked"][0]
    edgeflow("convert cnn.onnx -o m.eflow --strict", 1)
    assert Path("m.eflow").exists()


def test_a_tolerance_may_name_its_output(edgeflow):
    edgeflow("convert cnn.onnx -o m.eflow --quantize float16 --tolerance scores=1e-9", 1)
    edgeflow("verify cnn.onnx m.eflow --tolerance 1e-9 --tolerance scores=0.1")
    assert '"score"' in edgeflow("verify cnn.onnx m.eflow --tolerance score=0.1", 2).err
    assert "OUTPUT=0.01" in edgeflow("verify cnn.onnx m.eflow --tolerance scores", 2).err


def test_the_verdict_is_printed_before_tracing_starts(edgeflow, monkeypatch):
    events, trace = [], tracing.trace
    monkeypatch.setattr(reporting, "say", events.append)
    monkeypatch.setattr(tracing, "trace", lambda *given: events.append("trace") or trace(*given))
    edgeflow("convert cnn.onnx -o m.eflow --quantize float16 --tolerance 1e-9", 1)
    assert [event.split()[0] for event in events] == ["parity", "trace", "the"]


def test_the_advice_to_keep_a_layer_in_float_works(edgeflow):
    def outlier(weights):
        weights["head"][7] *= 300
        weights["head.bias"][7] *= 300
        weights["classifier"][:, 7] /= 300

    np.save("x.npy", models.images(64))

    models.saved(models.cnn(outlier), "wide.onnx")
    line = "convert wide.onnx -o m.eflow --quantize int8 --calibration x.npy --no-equalize"
    advice = edgeflow(line, 1).out
    assert "quantization-aware" not in advice
    remedy = next(part for part in advice.split("; ") if part.startswith("--keep-float"))
    assert "left in float" in edgeflow(f"{line} {remedy}").out


def test_convert_says_when_a_model_has_state(edgeflow):
    models.saved(models.accumulator(), "sum.onnx")
    assert "it has state" in edgeflow("convert sum.onnx -o m.eflow --state before=after").out
    assert "it has state" not in edgeflow("convert sum.onnx -o m.eflow").out
    assert ef.convert("sum.onnx", "m.eflow", state={"before": "after"}).states == ("before",)
