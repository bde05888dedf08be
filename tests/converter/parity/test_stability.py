"""A miss that the source's own instability explains passes, and no other does."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from edgeflow_converter import convert
from edgeflow_converter.importers.registry import import_source
from edgeflow_converter.parity import verify
from edgeflow_converter.samples import SampleError
from support.quantizing import normal, perceptron

X = normal(64, 32)


def parsed(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), k) for k, x in weights.items()
    )
    for node in model.graph.node:
        node.name = f"makes_{node.output[0]}"
    return model


@pytest.fixture
def converted(tmp_path):
    return lambda source, **options: convert(source, tmp_path / "model.eflow", **options).path


def chaotic(factor=1.0):
    """Each layer multiplies a difference by about eight."""
    steps = " ".join(f"s{i + 1} = MatMul(x{i}, w) x{i + 1} = Sin(s{i + 1})" for i in range(8))
    text = f"g (float[n,32] x0) => (float[n,32] y) {{ {steps} y = Mul(x8, factor) }}"
    return parsed(text, w=normal(32, 32, spread=2.0), factor=np.float32(factor))


def other_rounding(source):
    """An engine as right as ONNX Runtime, whose sums surely round otherwise than ours."""
    imported = import_source(source)
    engine = imported.open_engine()

    def nudged(run):
        return lambda name, feeds: run(name, {k: np.nextafter(x, np.inf) for k, x in feeds.items()})

    return type(engine)(engine.name, nudged(engine.run), nudged(engine.intermediates))


def test_a_source_that_amplifies_rounding_passes_and_is_called_unstable(converted):
    report = verify(chaotic(), converted(chaotic()), X, engine=other_rounding(chaotic()))
    assert report.outputs[0].relative_error > 0.05
    assert (report.passed, report.unstable) == (True, True)
    assert "unstable" in report.headline


def test_a_tolerance_that_was_given_is_not_excused(converted):
    engine = other_rounding(chaotic())
    report = verify(chaotic(), converted(chaotic()), X, tolerance=1e-3, engine=engine)
    assert (report.passed, report.unstable, report.culprit) == (False, True, None)


def test_a_small_fault_is_found_behind_a_large_instability(converted):
    report = verify(chaotic(), converted(chaotic(1.001)), X, engine=other_rounding(chaotic()))
    assert (report.passed, report.unstable) == (False, False)


def quantized_somewhere(where, factor=1.0):
    body = {
        "weights": "w = DequantizeLinear(q, scale) s = MatMul(x, w)",
        "input": "i = QuantizeLinear(x, scale, zero) r = DequantizeLinear(i, scale, zero) "
        "s = MatMul(r, f)",
        "float16": "h = Cast<to=10>(x) z = Cast<to=1>(h) s = MatMul(x, f)",
    }[where]
    other = "z" if where == "float16" else "s"
    text = (
        f"g (float[n,32] x) => (float[n,32] y, float[n,32] {other}) {{ {body} y = Mul(s, factor) }}"
    )
    weights = {"q": np.int8(normal(32, 32) * 30), "f": normal(32, 32), "zero": np.int8(0)}
    return parsed(text, **weights, scale=np.float32(0.03), factor=np.float32(factor))


@pytest.mark.parametrize("where", ["weights", "input", "float16"])
def test_coarse_numbers_somewhere_in_a_source_loosen_nothing_else(converted, where):
    source = quantized_somewhere(where)
    assert verify(source, converted(source), X).passed
    assert not verify(source, converted(quantized_somewhere(where, 1.005)), X).passed


def test_each_output_may_have_its_own_tolerance(converted):
    source, model = quantized_somewhere("weights"), converted(quantized_somewhere("weights", 1.005))
    report = verify(source, model, X, tolerance={"y": 0.01})
    assert report.passed and [y.tolerance for y in report.outputs] == [0.01, 3e-4]
    assert not verify(source, model, X, tolerance={"s": 0.01, "*": 0.001}).passed
    with pytest.raises(SampleError, match='"scores", but the outputs are "y", "s"'):
        verify(source, model, X, tolerance={"scores": 0.01})


def test_a_fault_cannot_hide_in_the_wide_tolerance_of_a_mode(converted):
    def scale(weights):
        weights["c"] *= 1.06

    assert verify(perceptron(), converted(perceptron(), quantize="dynamic"), X).passed
    report = verify(perceptron(), converted(perceptron(scale), quantize="dynamic"), X)
    assert report.outputs[0].error_to_variation < report.tolerance
    assert not report.passed and '"dynamic" explains only' in str(report)


def test_noise_includes_large_values(converted):
    def clipped(limit):
        text = "g (float[n,32] x) => (float[n,32] y) { y = Min(x, limit) }"
        return parsed(text, limit=np.float32(limit))

    assert verify(clipped(6), converted(clipped(6))).passed
    report = verify(clipped(6), converted(clipped(100)))
    assert not report.passed and "larger values" in str(report)


def test_tracing_that_runs_out_of_time_leaves_the_verdict(converted):
    model = converted(quantized_somewhere("weights", 2))
    report = verify(quantized_somewhere("weights"), model, X, trace_seconds=0)
    assert (report.status, report.layers) == ("failed", ())
    assert "could not be traced" in str(report)


DECODER = """
    g (int64[b,t] ids, int64[b,total] mask, int64[b,t] positions, float[b,past,width] cache)
    => (float[b,1,8] y, float[b,all,8] present) {
    words = Gather(table, ids) steps = Cast<to=1>(positions) column = Unsqueeze(steps, last)
    angles = Mul(column, frequencies) turns = Sin(angles) new = Add(words, turns)
    present = Concat<axis=1>(cache, new) weights = Cast<to=1>(mask) row = Unsqueeze(weights, middle)
    y = MatMul(row, present) }"""


def decoder(frequency=1.0):
    frequencies = np.float32(frequency) / np.arange(1, 9, dtype=np.float32)
    return parsed(DECODER, table=normal(50, 8), frequencies=frequencies, last=[2], middle=[1])


@pytest.mark.parametrize("state", [None, {"cache": "present"}])
def test_a_decoder_gets_a_mask_that_covers_its_cache_and_positions_that_count(converted, state):
    assert verify(decoder(), converted(decoder(), state=state)).passed
    assert verify(decoder(), converted(decoder(1.001), state=state)).status == "failed"


def test_a_dict_of_sources_with_state_is_verified_by_their_own_engine(converted):
    sources = {"read": decoder(), "write": decoder(2.0)}
    report = verify(sources, converted(sources, state={"cache": "present"}))
    assert (report.passed, report.unchecked) == (True, ())
    assert report.reference.startswith("ONNX Runtime")


def test_a_signature_without_data_is_reported_as_unchecked(converted):
    sources = {"first": perceptron(), "second": perceptron(activation="Tanh")}
    report = verify(sources, converted(sources), X)
    assert report.passed and '"second"' in report.unchecked[0]
    assert "not all of it was checked" in report.headline
    assert verify(sources, converted(sources), X, signature="first").unchecked == ()


def test_a_sources_metadata_steers_nothing(converted):
    source = perceptron()
    entries = {"quantize": "int4", "float_layers": "[]", "max_error": "9.0", "state": "on"}
    onnx.helper.set_model_props(source, entries)
    report = verify(source, converted(source, metadata={"max_error": "7.0"}), X)
    assert (report.passed, report.mode, report.tolerance) == (True, "float32", 3e-4)
