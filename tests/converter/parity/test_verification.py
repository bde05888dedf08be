import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from edgeflow_converter import convert
from edgeflow_converter.importers.registry import import_source, load_source
from edgeflow_converter.parity import verify
from edgeflow_converter.passes import optimize
from edgeflow_converter.samples import SampleError
from edgeflow_converter.serialization import write_program
from support import small_models as models

TFLITE = Path(__file__).parents[1] / "tflite" / "fixtures"


@pytest.fixture
def converted(tmp_path):
    return lambda source, **options: convert(source, tmp_path / "model.eflow", **options).path


def test_a_faithful_model_passes_against_onnxruntime(converted):
    report = verify(models.cnn(), converted(models.cnn()), models.images(20), labels=[0] * 20)
    assert (report.passed, report.samples, report.layers) == (True, 20, ())
    assert report.reference.startswith("ONNX Runtime")
    assert report.outputs[0].accuracy_before == report.outputs[0].accuracy_after is not None
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["status"] == "passed"


@pytest.mark.parametrize(
    "weight", [f"{x}{end}" for x in models.CNN_WEIGHTS for end in ("", ".bias")]
)
@pytest.mark.parametrize("damage", [0.5, np.nan])
def test_one_corrupted_weight_is_traced_to_its_layer(converted, weight, damage):
    def corrupt(weights):
        weights[weight].flat[1] += damage

    report = verify(models.cnn(), converted(models.cnn(corrupt)), models.images(8))
    assert (report.status, report.culprit) == ("failed", weight.removesuffix(".bias"))
    assert f'"{report.culprit}"' in str(report)
    assert "1 of its weights" in report.advice[0]
    assert all(x.made < 1e-5 for x in report.layers if x.name != report.culprit)


@pytest.mark.parametrize("layer", models.CNN_WEIGHTS)
def test_a_corrupted_weight_is_traced_where_fusion_hides_every_tensor(layer):
    def corrupt(weights):
        weights[layer].flat[1] = 0

    program = optimize(load_source(models.cnn(corrupt)))
    for node in program.signatures["main"].nodes:
        node.output.label = None
    write_program(program, file := io.BytesIO())
    assert verify(models.cnn(), file.getvalue(), models.images(8)).culprit == layer


def test_a_layer_that_scales_by_a_tenth_too_much_makes_that_error_and_the_next_inherits_it(
    converted,
):
    def scale(weights):
        weights["head"] *= 1.1
        weights["head.bias"] *= 1.1

    report = verify(models.cnn(), converted(models.cnn(scale)), models.images(4))
    layers = {x.name: x for x in report.layers}
    assert (layers["head"].made, layers["head"].inherited) == pytest.approx((0.1, 0), abs=1e-5)
    assert (layers["mean"].made, layers["mean"].inherited) == pytest.approx((0, 0.1), abs=1e-5)
    assert layers["head"].effect == pytest.approx(report.outputs[0].relative_error, rel=1e-3)
    assert layers["head"].weight_bytes == 4 * (12 * 8 * 9 + 12)


def test_a_fault_of_the_importer_is_told_from_one_of_the_conversion(converted):
    def misread(weights):
        weights["branch"] *= -1

    imported = load_source(models.cnn(misread))
    engine = import_source(models.cnn()).open_engine()
    report = verify(imported, converted(imported), models.images(4), engine=engine)
    assert (report.status, report.culprit) == ("failed", "branch")
    assert "the import" in report.advice[0]


def outlier(weights):
    """The same function, with one channel 300 times as large between two layers."""
    for name in ("head", "head.bias"):
        weights[name][7] *= 300
    weights["classifier"][:, 7] /= 300


def test_an_outlier_channel_is_blamed_on_the_layer_that_makes_it(converted):
    source, data = models.cnn(outlier), models.images(64)
    assert verify(source, converted(source, quantize="int8", calibration=data), data).passed
    model = converted(source, quantize="int8", calibration=data, equalize=False)
    report = verify(source, model, data)
    assert (report.status, report.culprit) == ("failed", "head")
    assert "channel 7" in report.advice[0]


@pytest.mark.parametrize("layer", models.CNN_WEIGHTS)
def test_corruption_stands_out_from_the_rounding_of_int8(converted, layer):
    def corrupt(weights):
        weights[layer][:3] *= -1

    data = models.images(64)
    model = converted(models.cnn(corrupt), quantize="int8", calibration=data)
    assert verify(models.cnn(), model, data).culprit == layer


@pytest.mark.parametrize("factor", [1 / 20, 255])
def test_calibration_on_other_data_is_named_as_the_cause(converted, factor):
    model = converted(models.cnn(), quantize="int8", calibration=models.images(64) * factor)
    report = verify(models.cnn(), model, models.images(16))
    assert not report.passed
    assert "the range seen in calibration" in report.advice[0]
    assert verify(models.cnn(), model).status == "unverified"


def test_integer_inputs_and_outputs_are_compared_as_what_they_stand_for(converted):
    data = models.images(64)
    model = converted(
        models.cnn(), quantize="int8", calibration=data, input_type="int8", output_type="int8"
    )
    assert 0 < verify(models.cnn(), model, data).outputs[0].relative_error < 0.1


def test_noise_keeps_indices_inside_their_table_and_reaches_every_row(converted):
    assert verify(models.lookup(), converted(models.lookup())).passed
    wrong = models.lookup()
    wrong.graph.initializer[0].raw_data = np.r_[models.TABLE[:9], [[0, 0]]].astype("f4").tobytes()
    assert verify(models.lookup(), converted(wrong)).culprit == "embed"


def test_a_model_for_which_noise_is_not_valid_is_unverified(converted):
    nodes = [helper.make_node("Reshape", ["x", "sizes"], ["y"])]
    source = models.model_of(
        nodes, {"x": ("f4", [6]), "sizes": ("i8", [2])}, {"y": ("f4", [None] * 2)}
    )
    report = verify(source, converted(source))
    assert (report.status, report.passed) == ("unverified", False)
    assert "--inputs" in str(report)
    assert verify(source, converted(source), {"x": np.arange(6), "sizes": [2, 3]}).passed


def test_state_is_carried_through_the_batches_on_both_sides(converted):
    model = converted(models.accumulator(), state={"before": "after"})
    report = verify(models.accumulator(), model, np.ones((5, 3)), trace=True)
    assert report.passed
    assert report.outputs[0].range == 10


@pytest.mark.parametrize("name", ["int8", "any_size", "accumulator", "recurrent"])
def test_tflite_is_compared_with_litert(converted, name, capfd):
    pytest.importorskip("ai_edge_litert")
    report = verify(TFLITE / f"{name}.tflite", converted(TFLITE / f"{name}.tflite"), trace=True)
    assert report.passed
    assert report.reference.startswith("LiteRT")
    assert capfd.readouterr().err == ""


def test_without_litert_the_report_says_that_the_importer_is_unchecked(converted, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    report = verify(TFLITE / "int8.tflite", converted(TFLITE / "int8.tflite"))
    assert (report.passed, report.reference) == (True, "the NumPy reference")
    assert "the importer is unverified" in report.unchecked[0]
    assert "not all of it was checked independently" in report.headline


def test_another_models_file_and_useless_labels_are_bad_input(converted):
    with pytest.raises(SampleError, match="not converted from this source"):
        verify(models.cnn(), converted(models.affine()))
    with pytest.raises(SampleError, match="labels fit no output"):
        verify(models.cnn(), converted(models.cnn()), models.images(2), labels=["cat", "dog"])
