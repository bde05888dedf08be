"""The options of `convert` that store a task, and calibrating and verifying through its steps."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import edgeflow as ef
from edgeflow.conversion import convertible
from edgeflow_converter import parity
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import numpy_engine
from edgeflow_converter.ir.task import Task
from edgeflow_converter.pipelines.classification import Classification
from edgeflow_converter.pipelines.images import ImageSteps
from edgeflow_converter.serialization import read_program

LABELS = ["a", "b", "c", "d"]
WEIGHTS = np.random.default_rng(0).normal(size=(8 * 8 * 3, 4)).astype(np.float32) / 4
STEPS = {"mean": (0.4, 0.5, 0.6), "std": 0.25}
CLASSIFY = {"task": "image-classification", "labels": LABELS}


def network(last=lambda logits: logits, shape=(None, 8, 8, 3)):
    def forward(image):
        return last(ef.matmul(ef.reshape(image, (-1, 8 * 8 * 3)), WEIGHTS))

    return ef.function(forward, input_signature=[ef.TensorSpec(shape, "float32")])


def photos(count):
    random = np.random.default_rng(1)
    small = (random.integers(0, 256, (4, 4, 3), np.uint8) for _ in range(count))
    return [np.asarray(Image.fromarray(x).resize((30 + i, 21))) for i, x in enumerate(small)]


def prepared(photo):
    pixels = np.asarray(Image.fromarray(photo).resize((8, 8), Image.Resampling.BILINEAR))
    return ((pixels / 255 - STEPS["mean"]) / STEPS["std"]).astype(np.float32)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def scores_for(photo):
    return softmax(prepared(photo).ravel() @ WEIGHTS)


def in_order(ranking):
    return [dict(ranking)[label] for label in LABELS]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.eflow"


@pytest.mark.parametrize("last", [lambda logits: logits, ef.nn.softmax])
def test_scores_go_through_one_softmax(path, last):
    ef.convert(network(last), path, preprocess=STEPS, **CLASSIFY)
    (photo,) = photos(1)
    np.testing.assert_allclose(in_order(ef.Pipeline(path)(photo)), scores_for(photo), atol=1e-5)


def test_a_lone_score_is_the_second_of_two_classes(path):
    lone = network(lambda logits: logits[:, :1])
    ef.convert(lone, path, task="image-classification", preprocess=STEPS, labels=["no", "yes"])
    (photo,) = photos(1)
    chance = 1 / (1 + np.exp(-prepared(photo).ravel() @ WEIGHTS[:, 0]))
    assert dict(ef.Pipeline(path)(photo)) == pytest.approx({"yes": chance, "no": 1 - chance}, 1e-4)


def test_the_network_is_first_and_keeps_its_bytes(path, tmp_path):
    data, bare = np.stack([prepared(x) for x in photos(12)]), tmp_path / "bare.eflow"
    ef.convert(network(), bare, quantize="int8", calibration=data)
    ef.convert(network(), path, quantize="int8", calibration=data, preprocess=STEPS, **CLASSIFY)
    assert list(ef.Interpreter(path).signatures) == ["main", "pipeline", "preprocess"]
    assert ef.Interpreter(path)(data).tobytes() == ef.Interpreter(bare)(data).tobytes()


@pytest.mark.parametrize("ports", [{}, {"input_type": "int8", "output_type": "uint8"}])
def test_photos_are_calibrated_and_verified_through_the_steps(path, ports):
    given = photos(24)
    options = {"quantize": "int8", "preprocess": STEPS, **CLASSIFY, **ports}
    ef.convert(network(), path, calibration=iter(given), self_test=given, **options)
    got = [in_order(ef.Pipeline(path)(photo)) for photo in given]
    np.testing.assert_allclose(got, [scores_for(photo) for photo in given], atol=0.05)
    report = ef.verify(network(), path, [Image.fromarray(photo) for photo in given])
    assert report.passed and report.samples == 24 and not report.unchecked


def test_moving_the_channels_first_and_back_leaves_no_transpose(path):
    def forward(image):
        kernel = WEIGHTS.reshape(8, 8, 3, 4)
        return ef.nn.conv2d(ef.transpose(image, (0, 2, 3, 1)), kernel, 1, "VALID")

    source = ef.function(forward, input_signature=[ef.TensorSpec((1, 3, 8, 8), "float32")])
    ef.convert(source, path, preprocess=STEPS, **CLASSIFY)
    ops = [node.primitive.name for node in read_program(path).signatures["pipeline"].nodes]
    assert "transpose" not in ops
    (photo,) = photos(1)
    np.testing.assert_allclose(in_order(ef.Pipeline(path)(photo)), scores_for(photo), atol=1e-5)


def test_functions_of_the_user_are_the_steps(path):
    @ef.function
    def before(pixels):
        return ef.cast(pixels[:8, -8:], "float32") / 255.0

    def after(logits):
        return logits * 2.0

    ef.convert(network(), path, preprocess=before, postprocess=after)
    (photo,) = photos(1)
    expected = 2 * (photo[:8, -8:].ravel() / 255) @ WEIGHTS
    np.testing.assert_allclose(ef.Pipeline(path)(photo), expected, atol=1e-4)
    with pytest.raises(ValueError, match='does not give "image" a size of 8 on axis 1'):
        ef.Pipeline(path)(photo[:4])


def test_a_users_detections_are_sorted_and_know_the_photos_size(path):
    def after(logits, image_size):
        height, width = ef.unstack(ef.cast(image_size, "float32"))
        boxes = ef.ones((4, 1)) * ef.stack([0.0, 0.0, width, height])
        return {"classes": ef.range(4), "scores": ef.nn.softmax(logits[0]), "boxes": boxes}

    options = {"task": "object-detection", "preprocess": STEPS, "postprocess": after}
    ef.convert(network(), path, labels=LABELS, **options)
    (photo,) = photos(1)
    found = ef.Pipeline(path)(photo)
    assert [label for label, _, _ in found] == [LABELS[i] for i in np.argsort(-scores_for(photo))]
    assert {box for _, _, box in found} == {(0, 0, 30, 21)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "dancing"}, 'no task "dancing"; there are image-classification'),
        ({"task": "none", "preprocess": STEPS}, "preprocess has no effect"),
        ({"preprocess": "crop"}, "a dict of options or an ef.function"),
        ({"preprocess": {"maen": 0.5}}, 'no option "maen"; there are fit, '),
        ({"preprocess": {"fit": "squash"}}, 'fit takes "stretch" or "crop"'),
        (
            {"preprocess": {"mean": float("nan")}},
            "mean takes a number or a list of values, each a number",
        ),
        ({"preprocess": {"size": 8.5}}, "size takes a list of 2 values, each a whole number"),
        ({"task": "object-detection"}, "the postprocess option form: detr, yolo"),
        ({"task": "text-classification"}, 'the option "tokenizer" is needed'),
        ({**CLASSIFY, "labels": ["a", "b", "c"]}, "3 class names for 4 scores"),
        ({**CLASSIFY, "postprocess": {"output": "y"}}, 'no output "y"; it has "output"'),
        ({"preprocess": lambda pixels: pixels[0, 0]}, 'give "image" the shape'),
        ({"preprocess": lambda pixels: ef.matmul(pixels, WEIGHTS)}, "cannot be traced on uint8"),
        ({"postprocess": lambda logits: (logits, logits)}, "postprocess gives 2 tensors"),
    ],
)
def test_bad_options_are_named_and_nothing_is_written(path, options, message):
    with pytest.raises(ConversionError, match=message):
        ef.convert(network(), path, **options)
    assert not path.exists()


def source_with_task(**steps):
    task = Task(ImageSteps(**{"mean": STEPS["mean"], "std": (0.25,), **steps}), Classification())
    return replace(convertible(network()).source, task=task)


def verified_with_processor(source, path, data=None):
    engine = replace(numpy_engine(source), answer=lambda photo: {"scores": scores_for(photo)})
    return parity.verify(source, path, data, engine=engine)


@pytest.mark.parametrize("data", [None, photos(3)])
def test_verify_takes_samples_the_whole_way(path, data):
    ef.convert(source_with_task(), path)
    report = verified_with_processor(source_with_task(), path, data)
    assert report.passed and [y.name for y in report.outputs] == ["output", "answer"]


@pytest.mark.parametrize("wrong", [{"channels": "bgr"}, {"std": (0.26,)}, {"filter": "nearest"}])
def test_a_wrong_step_fails_though_the_network_agrees(path, wrong):
    ef.convert(source_with_task(**wrong), path)
    report = verified_with_processor(source_with_task(), path)
    assert [y.passed for y in report.outputs] == [True, False] and report.status == "failed"
    assert "the steps around it are at fault" in str(report)


def test_changed_steps_are_reported_as_not_compared(path):
    ef.convert(source_with_task(), path, preprocess={"channels": "bgr"})
    report = verified_with_processor(source_with_task(), path)
    assert report.passed and "the conversion changed channels" in report.unchecked[0]


def test_the_task_none_stores_no_steps(path):
    ef.convert(source_with_task(), path, task="none")
    assert list(ef.Interpreter(path).signatures) == ["main"]
