"""A file's metadata becomes a pipeline with MediaPipe's answers. See fixtures/metadata/make.py."""

import json
from pathlib import Path

import numpy as np
import pytest

from edgeflow_converter import convert
from edgeflow_converter.importers.tflite import import_tflite
from edgeflow_runtime import Interpreter, Pipeline

FIXTURES = Path(__file__).parent / "fixtures" / "metadata"
ANSWERS = json.loads((FIXTURES / "answers.json").read_text())
PHOTO = np.full((*ANSWERS["photo"]["size"], 3), ANSWERS["photo"]["colour"], np.uint8)
LABELS = ("cat", "café", "dog")


def answer(name, folder):
    convert(FIXTURES / f"{name}.tflite", folder / "model.eflow")
    return Pipeline(folder / "model.eflow")(PHOTO)


@pytest.mark.parametrize("name", ["classifier", "classifier_uint8", "detector", "raw_detector"])
def test_the_answer_is_mediapipes(name, tmp_path):
    found = answer(name, tmp_path)
    assert len(found) > 1
    for (label, score, *box), (their_label, their_score, *their_box) in zip(
        found, ANSWERS[name], strict=True
    ):
        assert (label, score) == (their_label, pytest.approx(their_score, abs=1e-5))
        if their_box:
            ((left, top, right, bottom),) = box
            # MediaPipe gives a corner and a size, cut to whole pixels.
            np.testing.assert_allclose([[left, top, right - left, bottom - top]], their_box, atol=1)


def test_score_calibration_leaves_the_network_its_labels_and_a_note():
    program = import_tflite(FIXTURES / "calibrated.tflite")
    assert (program.task, program.provenance.labels) == (None, LABELS)
    assert "score calibration" in program.notes[0]


def test_a_shape_that_the_steps_cannot_fill_leaves_a_note():
    source = FIXTURES / "classifier.tflite"
    name = import_tflite(source).signatures["main"].input_ports[0].name
    program = import_tflite(source, input_shapes={name: [1, "height", "width", 3]})
    assert program.task is None
    assert "height or width is free" in program.notes[0]


def test_missing_labels_leave_a_note():
    content = (FIXTURES / "classifier.tflite").read_bytes()
    program = import_tflite(content[: content.index(b"PK\x03\x04")])
    assert program.task is None
    assert '"names.txt", are missing' in program.notes[0]


def test_damaged_metadata_never_stops_the_import():
    content = (FIXTURES / "raw_detector.tflite").read_bytes()
    start = content.index(b"M001") - 4
    length = int.from_bytes(content[start - 4 : start], "little")
    notes = []
    for place in np.random.default_rng(0).integers(start, start + length, 25):
        damaged = bytearray(content)
        damaged[place] ^= 0xFF
        program = import_tflite(bytes(damaged))
        assert program.task or program.notes
        notes += program.notes
    assert any("damaged" in note for note in notes)


def test_a_task_that_the_user_names_keeps_the_metadatas_normalization(tmp_path):
    convert(FIXTURES / "calibrated.tflite", tmp_path / "own.eflow", task="image-classification")
    feeds = Interpreter(tmp_path / "own.eflow").run({"pixels": PHOTO}, "preprocess")
    (image,) = feeds.values()
    np.testing.assert_allclose(image[0, 0, 0], (PHOTO[0, 0] - 127.5) / 127.5, atol=1e-6)
