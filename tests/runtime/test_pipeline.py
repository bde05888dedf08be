"""Pipeline in Python: what reaches the model's graph, and what is made of its results."""

import io
import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps

import edgeflow as ef
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Graph, parameter
from edgeflow_converter.ir.task import Answer, Medium
from edgeflow_runtime import Cancelled, InputError, Model, ModelError, OutOfMemory, Pipeline
from support.device_models import sample_model
from support.pipeline_models import (
    COLOURS,
    colour_model,
    detector_model,
    floats,
    pipeline_model,
    pixel_model,
    sound_model,
    word_model,
)

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
GREY = PIXELS[..., 0]
GREY_AS_RGB = np.stack([GREY] * 3, -1)
RED, GREEN, BLUE = COLOURS


def test_classes_come_best_first_and_ties_keep_their_order(tmp_path):
    (tmp_path / "colours.eflow").write_bytes(colour_model())
    pipeline = ef.Pipeline(tmp_path / "colours.eflow", threads=2)
    assert pipeline(np.uint8([[[1, 9, 4], [1, 0, 1]]])) == [(GREEN, 9), (BLUE, 5), (RED, 2)]
    assert pipeline(np.uint8([[[3, 1, 3]]])) == [(RED, 3), (BLUE, 3), (GREEN, 1)]
    model = pipeline.model
    assert (model.medium, model.answer, model.labels) == ("image", "classes", COLOURS)


def test_without_labels_a_class_is_named_by_its_number_and_nan_comes_last():
    scores = np.float32([np.nan, *range(-5, 40), np.nan, np.inf])
    model = pipeline_model(Medium.IMAGE, Answer.CLASSES, lambda pixels: {"scores": scores})
    labels = [label for label, _ in Pipeline(model)(PIXELS)]
    assert labels == [str(index) for index in (47, *range(45, -1, -1), 46)]


def test_detections_have_boxes_and_a_class_beyond_the_labels_has_its_number():
    found = Pipeline(detector_model())(np.uint8([[[2, 9, 10], [200, 4, 1]]]))
    assert found == [(BLUE, 9, (10, 20, 30, 40)), ("200", 4, (1, 2, 3, 4))]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (PIXELS, PIXELS),
        (GREY, GREY_AS_RGB),
        (GREY[..., None], GREY_AS_RGB),
        (PIXELS[..., :2], GREY_AS_RGB),
        (np.dstack([PIXELS, GREY]), PIXELS),
        (PIXELS[::-1, ::2, ::-1], PIXELS[::-1, ::2, ::-1]),
        (np.asfortranarray(PIXELS), PIXELS),
        (PIXELS.tolist(), PIXELS),
        (Image.fromarray(GREY.astype(np.uint16) * 257), GREY_AS_RGB),
    ],
)
def test_pixels_of_any_form_reach_the_graph_as_rgb(given, expected):
    np.testing.assert_array_equal(Pipeline(pixel_model())(given), np.float32(expected), strict=True)


@pytest.mark.parametrize(
    "mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "RGBa", "CMYK", "YCbCr", "HSV", "I"]
)
def test_a_pillow_image_gives_the_pixels_of_pillows_own_conversion(mode):
    image = Image.fromarray(PIXELS).convert("RGBA" if mode == "RGBa" else "RGB").convert(mode)
    expected = image.convert("RGBA" if mode == "RGBa" else "RGB").convert("RGB")
    np.testing.assert_array_equal(Pipeline(pixel_model())(image), expected)


@pytest.mark.parametrize("mode", Image.MODES)
def test_no_mode_of_pillow_is_refused(mode):
    assert Pipeline(pixel_model())(Image.new(mode, (4, 2))).shape == (2, 4, 3)


@pytest.mark.parametrize("orientation", range(10))
def test_a_photo_is_turned_upright(orientation):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(file, "JPEG", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(file))
    np.testing.assert_array_equal(Pipeline(pixel_model())(Image.open(file)), expected)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([0.5, -1.0], [0.5, -1]),
        (np.int16([16384, -32768]), [0.5, -1]),
        (np.int16([16384, -32768]).astype(">i2"), [0.5, -1]),
        (np.int32([2**30, -(2**31)]), [0.5, -1]),
        (np.uint8([192, 0]), [0.5, -1]),
        (np.float32([[1, 0], [0.5, -1], [0, 0]]), [0.5, -0.25, 0]),
        (np.float32([[1] * 9, [0] * 9]), [0.5] * 9),
        (np.float32([1, 9, 0.5, 9])[::2], [1, 0.5]),
        ([], []),
    ],
)
def test_sound_of_any_form_reaches_the_graph_as_one_channel_of_floats(given, expected):
    assert Pipeline(sound_model())(given, sample_rate=44100.0).tolist() == [44100, *expected]


@pytest.mark.parametrize(
    ("model", "given", "options", "message"),
    [
        (colour_model, PIXELS / 255, {}, "must be uint8 from 0 to 255, not float64"),
        (colour_model, np.uint16(PIXELS) * 257, {}, "must go from 0 to 255"),
        (colour_model, Image.fromarray(np.float32(GREY / 255)), {}, "white is unknown"),
        (colour_model, PIXELS[:0], {}, "the image is empty"),
        (colour_model, Image.new("RGB", (0, 4)), {}, "the image is empty"),
        (colour_model, PIXELS.transpose(2, 0, 1), {}, "Move the channels"),
        (colour_model, [PIXELS, PIXELS], {}, "one image at a time"),
        (colour_model, [PIXELS, PIXELS[1:]], {}, "one at a time"),
        (colour_model, "cat.jpg", {}, "takes an image.*decode a file first"),
        (colour_model, None, {}, "takes an image.*not NoneType"),
        (colour_model, [0.0], {"sample_rate": 8000}, "takes an image, not sound"),
        (word_model, PIXELS, {}, "takes text.*not ndarray"),
        (word_model, b"one", {}, "takes text.*not bytes"),
        (word_model, {"one", "two"}, {}, "takes text.*not set"),
        (word_model, ["one", None], {}, "text 1 of the list must be a string"),
        (word_model, "\ud800", {}, "half a surrogate pair"),
        (sound_model, [0.0], {}, "needs its sample rate"),
        (sound_model, [0.0], {"sample_rate": 44.1}, "whole number"),
        (sound_model, [0.0], {"sample_rate": 0}, "whole number"),
        (sound_model, [0.0], {"sample_rate": 8000, "language": "en"}, "takes no language"),
        (sound_model, [np.nan], {"sample_rate": 8000}, "not a number"),
        (sound_model, [12000.0], {"sample_rate": 8000}, "divide 16-bit ones by 32768"),
        (sound_model, [12000], {"sample_rate": 8000}, "not int64"),
        (sound_model, PIXELS, {}, "takes a sound"),
        (sound_model, "speech.wav", {}, "takes a sound"),
    ],
)
def test_a_mistake_gets_its_cause(model, given, options, message):
    with pytest.raises(InputError, match=message):
        Pipeline(model())(given, **options)


def test_one_text_gives_one_answer_and_a_list_gives_one_for_each():
    embed, classify = Pipeline(word_model()), Pipeline(word_model(Answer.CLASSES))
    assert not embed.model.generates_text
    np.testing.assert_array_equal(embed("one 二 one"), np.float32([0, 1, 2, 1]), strict=True)
    for kind in list, tuple, iter, np.array:
        assert embed(kind(["", "what one"])).tolist() == [[0, 1, 0, 0], [1, 1, 1, 0]]
    np.testing.assert_array_equal(embed([]), np.empty((0, 4), np.float32), strict=True)
    ranking = [("二", 2), ("<s>", 1), ("?", 0), ("one", 0)]
    assert (classify("二 二"), classify(["二 二"]), classify([])) == (ranking, [ranking], [])


def test_truncation_gives_one_warning_at_the_callers_line():
    with pytest.warns(UserWarning, match="text 1 .* from 6 tokens to 4; 2 of the 3") as warned:
        counts = Pipeline(word_model())(["one", "one one one 二 二", "二 " * 9])
    assert counts.tolist() == [[0, 1, 1, 0], [0, 1, 3, 0], [0, 1, 0, 3]]
    assert [warning.filename for warning in warned] == [__file__]


def test_a_model_without_a_pipeline_is_refused():
    model = Model(sample_model())
    assert (model.medium, model.answer, model.labels) == (None, None, ())
    with pytest.raises(ModelError, match="has no pipeline"):
        Pipeline(model)


def test_memory_can_be_limited():
    pipeline = Pipeline(pixel_model(), max_memory=200_000)
    with pytest.raises(OutOfMemory):
        pipeline(np.zeros((300, 300, 3), np.uint8))
    assert pipeline(PIXELS).shape == PIXELS.shape
    assert pipeline.arena_bytes > 0


def test_threads_that_share_a_pipeline_get_their_own_answers():
    pipeline = Pipeline(pixel_model())
    images = [np.full((size, 90, 3), size, np.uint8) for size in range(1, 100)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(pipeline, images), images))


@pytest.fixture
def busy_pipeline():
    """Another thread is inside a run that only a cancel ends. A black image ends at once."""

    def spin(pixels):
        is_lit, inner = (
            arrays.reduce(p.reduce_sum, floats(pixels), (0, 1, 2)) > 0,
            parameter(bool, []),
        )
        (spun,) = p.while_loop(is_lit, is_lit, body=Graph((inner,), (inner, inner)), carried=1)
        return {"values": floats(spun)}

    pipeline = Pipeline(pipeline_model(Medium.IMAGE, Answer.VALUES, spin), threads=1)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(pipeline, PIXELS)
        while pipeline._user is None and not running.done():
            threading.Event().wait(0.01)
        yield pipeline
        while not running.done():
            pipeline.cancel()
            threading.Event().wait(0.01)
    assert isinstance(running.exception(), Cancelled)
    assert pipeline(PIXELS * 0) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_can_use_a_pipeline_that_another_thread_was_running(busy_pipeline):
    child = multiprocessing.get_context("fork").Process(target=busy_pipeline, args=[PIXELS * 0])
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
