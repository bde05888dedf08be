import numpy as np
import pytest
from onnx import helper
from PIL import Image

import edgeflow as ef
from support import small_models as models


@pytest.fixture
def detector(edgeflow):
    """Gives the place of each bright pixel: two in a.png, none in b.png and one in c.png."""
    nodes = [
        helper.make_node("NonZero", ["image"], ["places"]),
        helper.make_node("Transpose", ["places"], ["boxes"]),
    ]
    source = models.model_of(nodes, {"image": ("f4", [1, 2, 2, 1])}, {"boxes": ("i8", ["n", 4])})
    ef.convert(source, "detector.eflow")
    for name, pixels in {"a": [255, 0, 0, 255], "b": [0, 0, 0, 0], "c": [0, 255, 0, 0]}.items():
        Image.fromarray(np.uint8(pixels).reshape(2, 2)).save(f"{name}.png")
    return "run detector.eflow a.png b.png c.png"


def test_each_box_says_which_image_it_came_from(edgeflow, detector):
    edgeflow(f"{detector} -o out.npz")
    saved = np.load("out.npz")
    assert saved["boxes"][:, 1:3].tolist() == [[0, 0], [1, 1], [0, 1]]
    assert saved["sample_files"][saved["boxes/sample"]].tolist() == ["a.png", "a.png", "c.png"]
    assert edgeflow(f"{detector} --json").json["outputs"]["boxes/sample"]["values"] == [0, 0, 2]
    assert "use .npz" in edgeflow(f"{detector} -o out.npy", status=2).err


def test_an_output_with_a_row_for_each_sample_is_saved_alone(edgeflow):
    edgeflow("run cnn.eflow x.npy x.npy -o out.npz")
    assert list(np.load("out.npz")) == ["scores"]


@pytest.mark.parametrize(
    "line",
    [
        "run cnn.eflow x.npy -o out.wav",
        "run cnn.eflow x.npy -o out.raw",
        "convert cnn.onnx -o out.safetensors",
        "convert cnn.onnx -o out.zip",
        "verify cnn.onnx cnn.eflow --report out.jpg",
    ],
)
def test_no_file_is_written_under_another_formats_name(edgeflow, tmp_path, line):
    assert "the formats are" in edgeflow(line, status=2).err
    assert not list(tmp_path.glob("out*"))
