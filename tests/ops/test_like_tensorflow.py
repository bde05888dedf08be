"""Strings, images, signals and pipelines, against what TensorFlow 2.22 gave for the same code."""

import gzip
import json

import numpy as np
import pytest
from PIL import Image

import edgeflow as ef
from support import tensorflow_programs as programs

RECORDED = json.loads(gzip.decompress(programs.RECORDED.read_bytes()))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs.make_files()


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_a_program_gives_tensorflows_result(name):
    programs.assert_same(programs.plain(programs.PROGRAMS[name](ef)), RECORDED[name])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ef.image.resize_with_pad(x, 6, 5),
        lambda x: ef.image.resize_with_crop_or_pad(x, 8, 3),
        lambda x: ef.image.central_crop(x, 0.5),
        lambda x: ef.image.resize(x, (4, 4), preserve_aspect_ratio=True),
        lambda x: ef.abs(ef.signal.stft(ef.cast(x[0, :, 0], "float32"), 4, 2)),
    ],
)
def test_free_sizes_give_the_same_when_traced(function):
    traced = ef.function(function, input_signature=[ef.TensorSpec((None, None, 3), "uint8")])
    expected = function(ef.constant(programs.PIXELS))
    np.testing.assert_allclose(traced(programs.PIXELS), expected, atol=1e-3)


def test_a_jpeg_is_decoded_as_pillow_does():
    Image.fromarray(programs.PIXELS).save("photo.jpg")
    decoded = ef.io.decode_jpeg(ef.io.read_file("photo.jpg"))
    np.testing.assert_array_equal(decoded, Image.open("photo.jpg"))


@pytest.mark.parametrize(
    ("name", "arguments", "least", "most"),
    [("brightness", (0.1,), 0.65, 0.85), ("contrast", (1, 2), 0.75, 1.0)],
)
def test_random_changes_fill_their_range(name, arguments, least, most):
    ef.random.set_seed(0)
    image, change = np.float32([[[0.25], [0.75]]]), getattr(ef.image, f"random_{name}")
    values = [float(change(image, *arguments)[0, 1, 0]) for _ in range(100)]
    assert least <= min(values) < least + 0.02 and most - 0.02 < max(values) <= most


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: ef.io.decode_image(ef.io.read_file("a.txt")),
            "cannot decode a.txt: it is damaged",
        ),
        (lambda: ef.io.decode_png(programs._saved("RGB", "PNG")[:90]), "the image: .*truncated"),
        (lambda: ef.audio.decode_wav(ef.io.read_file("a.txt")), "a.txt: it is not a WAV file"),
        (lambda: ef.strings.split(["a b", "c"]), "no ragged tensors"),
        (lambda: ef.strings.regex_replace("a", "(", ""), "is not a pattern"),
        (lambda: ef.strings.regex_replace("a", "a", r"\1"), "names no group"),
        (lambda: ef.strings.to_number("1,5"), "is not a number"),
        (lambda: ef.image.crop_to_bounding_box(programs.PIXELS, 5, 0, 3, 3), "does not lie inside"),
        (lambda: ef.data.Dataset.list_files("*.png"), r"no file matches \*.png"),
        (lambda: list(ef.data.TextLineDataset("a.txt", "GZIP")), "cannot read a.txt"),
        (
            lambda: list(ef.data.experimental.CsvDataset("t.csv", [0, 0.0, ""])),
            "cannot read t.csv: line 1: in field 0, 'n' is not a number",
        ),
    ],
)
def test_bad_input_is_an_invalid_argument_that_names_the_cause(call, message):
    with pytest.raises(ef.errors.InvalidArgumentError, match=message):
        call()


def test_a_large_eager_convolution_runs_on_the_runtime_unless_it_is_observed(monkeypatch):
    from edgeflow.core import observing
    from edgeflow_converter import primitives

    image = np.random.default_rng(0).normal(size=(2, 30, 30, 4)).astype(np.float32)
    kernel = np.random.default_rng(1).normal(size=(3, 3, 4, 5)).astype(np.float32)
    with observing(lambda name, array: None):
        expected = ef.nn.conv2d(image, kernel, 2, "SAME")
    monkeypatch.setattr(type(primitives.convolution), "evaluate", None)
    np.testing.assert_allclose(ef.nn.conv2d(image, kernel, 2, "SAME"), expected, atol=1e-4)
    with observing(lambda name, array: None), pytest.raises(TypeError):
        ef.nn.conv2d(image, kernel, 2, "SAME")


def test_a_spectrum_passes_for_an_array_of_complex_numbers():
    spectrum = ef.signal.rfft([0.0, 1.0, 0.0, 0.0])
    assert len(spectrum) == 3
    np.testing.assert_allclose(np.asarray(spectrum), [1, -1j, -1], atol=1e-6)
    np.testing.assert_allclose(np.abs(spectrum), [1, 1, 1], atol=1e-6)
