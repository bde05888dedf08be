"""`convert`, `run` and `verify` with the steps that a file stores."""

import os
import wave

import numpy as np
import pytest
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

import edgeflow as ef

SCALING = "--mean 0.4,0.5,0.6 --std 0.25"
TABLE = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)


def save_onnx(function, shape, dtype="float32"):
    ef.convert(ef.function(function, input_signature=[ef.TensorSpec(shape, dtype)]), "net.onnx")


@pytest.fixture
def photos(edgeflow):
    save_onnx(lambda image: ef.reduce_mean(image, (1, 2)), (None, 8, 8, 3))
    os.mkdir("photos")
    for name, colour in (("red", (255, 0, 51)), ("green", (0, 255, 102))):
        Image.new("RGB", (40, 30), colour).save(f"photos/{name}.png")
    with open("names.txt", "w") as file:
        file.write("red\ngreen\nblue\n")


RED = (np.array([1, 0, 0.2]) - [0.4, 0.5, 0.6]) / 0.25


def values(ran):
    (output,) = ran.json["outputs"].values()
    return output["values"]


@pytest.mark.parametrize("data", ["", "--inputs photos"])
def test_run_remembers_the_scaling_of_photos(edgeflow, photos, data):
    edgeflow(f"convert net.onnx -o net.eflow {SCALING} {data}")
    np.testing.assert_allclose(values(edgeflow("run net.eflow photos/red.png --json")), [RED], 1e-5)
    changed = edgeflow("run net.eflow photos/red.png --std 1 --json")
    np.testing.assert_allclose(values(changed), [RED / 4], 1e-5)
    np.testing.assert_allclose(ef.Pipeline("net.eflow")(Image.open("photos/red.png")), RED, 1e-5)
    np.save("ones.npy", np.ones((1, 8, 8, 3), np.float32))
    assert values(edgeflow("run net.eflow ones.npy --json")) == [[1, 1, 1]]


def test_run_remembers_the_scaling_of_tables(edgeflow):
    save_onnx(lambda row: row + 1.0, (None, 2))
    np.savetxt("rows.csv", [[10, 20]], delimiter=",")
    edgeflow("convert net.onnx -o net.eflow --inputs rows.csv --mean 2,4 --std 8")
    assert values(edgeflow("run net.eflow rows.csv --json")) == [[2, 3]]


def test_a_task_is_stored_from_flags_and_run_gives_its_answer(edgeflow, photos):
    steps = f"--task image-classification --preprocess fit=crop {SCALING} --class-names names.txt"
    converted = edgeflow(f"convert net.onnx -o net.eflow {steps} --inputs photos")
    assert "parity passed" in converted.out and "on 2 samples" in converted.out
    chance = np.exp(RED[0]) / np.exp(RED).sum()
    ran = edgeflow("run net.eflow photos/red.png --top 1")
    assert ran.out == f"photos/red.png: red ({chance:.4g})\n"
    np.testing.assert_allclose(values(edgeflow("run net.eflow photos/red.png --json")), [RED], 1e-5)
    assert "image-classification" in edgeflow("inspect net.eflow").out
    assert "own steps are not used" in edgeflow("run net.eflow photos/red.png --mean 0").err
    assert "takes image files, and not --text" in edgeflow("run net.eflow --text hi", 2).err
    edgeflow("embed net.eflow")


def test_a_detectors_objects_are_printed_and_saved(edgeflow, photos):
    rows = np.zeros((1, 9, 8), np.float32)
    rows[0, 0] = [4, 4, 4, 2, 1, 0.9, 0, 0]
    save_onnx(lambda image: rows * ef.reduce_max(image[..., 0]), (1, 8, 8, 3))
    steps = "--task object-detection --postprocess form=yolo --postprocess objectness=true"
    edgeflow(f"convert net.onnx -o net.eflow {steps} --class-names names.txt")
    assert edgeflow("run net.eflow photos -o found.npz").out.splitlines()[:3] == [
        "photos/green.png: no objects",
        "photos/red.png: 1 object",
        "  red (0.9) at [10.0, 11.2, 30.0, 18.8]",
    ]
    saved = np.load("found.npz")
    assert saved["sample_files"][saved["detected_boxes/sample"]].tolist() == ["photos/red.png"]


def test_texts_come_from_a_flag_or_a_file(edgeflow):
    save_onnx(lambda ids: ef.gather(TABLE, ids), (None, None), "int32")
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "one": 1, "two": 2, "café": 3}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save("tokenizer.json")
    with open("lines.txt", "w", encoding="utf-16", newline="\r\n") as file:
        file.write("one two\n\ncafé\none one one two\n")
    steps = "--preprocess tokenizer=tokenizer.json --preprocess max-length=3"
    edgeflow(f"convert net.onnx -o net.eflow {steps} --postprocess pooling=mean --inputs lines.txt")
    np.testing.assert_allclose(values(edgeflow("run net.eflow --text two --json")), TABLE[2:3])
    assert "lines.txt:4: it was truncated" in edgeflow("run net.eflow lines.txt -o v.npy").err
    np.testing.assert_allclose(np.load("v.npy"), [TABLE[1:3].mean(0), TABLE[3], TABLE[1]], 1e-5)


def test_sound_is_resampled_to_the_networks_rate(edgeflow):
    save_onnx(lambda sound: ef.reduce_sum(ef.ones_like(sound), 1, keepdims=True), (1, None))
    with wave.open("second.wav", "w") as file:
        file.setparams((2, 2, 44100, 0, "NONE", ""))
        file.writeframes(bytes(4 * 44100))
    edgeflow("convert net.onnx -o net.eflow --task audio-feature-extraction --sample-rate 8000")
    assert values(edgeflow("run net.eflow second.wav --json")) == [[8000]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--preprocess crop", 'takes KEY=VALUE, not "crop"'),
        ("--preprocess fit=crop --preprocess fit=none", "sets fit twice"),
        ("--preprocess mean=1 --mean 1", "mean is given both as a flag and with --preprocess"),
        ("--preprocess shortest_edge=big", "shortest_edge takes a whole number, not 'big'"),
        ("--preprocess centered=maybe", "centered takes true or false"),
        ("--task dancing", 'there is no task "dancing"'),
    ],
)
def test_bad_steps_get_one_message(edgeflow, photos, flags, message):
    assert message in edgeflow(f"convert net.onnx -o net.eflow {flags}", 2).err
    assert not os.path.exists("net.eflow")
