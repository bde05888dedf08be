"""The steps after a detector, against transformers and arithmetic."""

from types import SimpleNamespace

import numpy as np
import pytest

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import constant
from edgeflow_converter.pipelines.anchors import AnchorGrid
from edgeflow_converter.pipelines.detection import (
    AnchorDetection,
    DecodedDetection,
    DetrDetection,
    YoloDetection,
)
from edgeflow_converter.pipelines.images import ImageSteps
from support.image_pipelines import network, pipeline

PHOTO = np.zeros((200, 400, 3), np.uint8)


def detect(after, outputs, before=None, mask=None):
    """What the steps find in PHOTO, if a network for 100x100 pixels gives these outputs."""
    constants = {name: constant(np.asarray(y, np.float32)[None]) for name, y in outputs.items()}
    program = network((1, 100, 100, 3), outputs=constants, mask=mask)
    return pipeline(program, before or ImageSteps(), after)(PHOTO)


def yolo_v8(*rows):
    """With enough empty boxes that the output cannot be taken for its transpose."""
    return {"y": np.concatenate([rows, np.zeros((20, len(rows[0])))]).T}


@pytest.mark.parametrize(
    ("processor", "options"),
    [
        ("Detr", {}),
        ("DeformableDetr", {"scoring": "sigmoid", "top_k": 100}),
        ("RTDetr", {"scoring": "sigmoid"}),
    ],
)
def test_detr_and_its_kin_give_what_transformers_does(processor, options):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    random = np.random.default_rng(0)
    outputs = {"logits": random.normal(0, 3, (40, 9)), "pred_boxes": random.random((40, 4))}
    tensors = {name: torch.tensor(y[None], dtype=torch.float32) for name, y in outputs.items()}
    reference = getattr(transformers, f"{processor}ImageProcessorPil")()
    (expected,) = reference.post_process_object_detection(
        SimpleNamespace(**tensors), threshold=0.6, target_sizes=[PHOTO.shape[:2]]
    )
    order = expected["scores"].argsort(descending=True)
    found = detect(DetrDetection(threshold=0.6, **options), outputs)
    assert len(order) > 10
    assert found["classes"].tolist() == expected["labels"][order].tolist()
    np.testing.assert_allclose(found["scores"], expected["scores"][order], atol=1e-6)
    np.testing.assert_allclose(found["boxes"], expected["boxes"][order], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "box"),
    [
        ({}, [120, 80, 200, 120]),
        ({"fit": "crop"}, [160, 80, 200, 120]),
        ({"fit": "crop", "shortest_edge": 200}, [180, 90, 200, 110]),
        ({"fit": "letterbox"}, [120, 60, 200, 140]),
        ({"fit": "letterbox", "centered": False}, [120, 160, 200, 200]),
    ],
)
def test_boxes_are_in_the_photos_pixels(options, box):
    found = detect(YoloDetection(), yolo_v8([40, 50, 20, 20, 0.9]), ImageSteps(**options))
    np.testing.assert_allclose(found["boxes"], [box], atol=1e-3)


def test_a_masked_detr_measures_its_boxes_on_the_photo_alone():
    outputs = {"logits": [[9, 0]], "boxes": [[0.5, 0.5, 1, 0.5]]}
    before = ImageSteps(fit="letterbox", centered=False, mask="mask")
    found = detect(DetrDetection(), outputs, before, mask=(1, 100, 100))
    np.testing.assert_allclose(found["boxes"], [[0, 50, 400, 150]])


def test_yolo_v5_multiplies_by_the_objectness():
    rows = [[0.5, 0.5, 0.2, 0.2, 0.5, 0.1, 0.8], [0.1, 0.1, 0.1, 0.1, 0.2, 0.9, 0]] + [[0] * 7] * 9
    found = detect(YoloDetection(objectness=True, in_pixels=False), {"y": rows})
    assert (found["classes"].tolist(), found["scores"].tolist()) == ([1], [np.float32(0.4)])
    np.testing.assert_allclose(found["boxes"], [[160, 80, 240, 120]], atol=1e-3)


# The second overlaps the first by 2/3, the third is of another class, and the fourth lies apart.
CROWD = yolo_v8(
    [20, 20, 20, 20, 0.9, 0],
    [24, 20, 20, 20, 0.6, 0],
    [20, 20, 20, 20, 0, 0.5],
    [70, 70, 8, 8, 0.7, 0],
)


@pytest.mark.parametrize(
    ("options", "scores", "left"),
    [
        ({}, [0.9, 0.7, 0.5], 10),
        ({"per_class": False}, [0.9, 0.7], 10),
        ({"overlap": 0.7}, [0.9, 0.7, 0.6, 0.5], 10),
        ({"threshold": 0.7}, [0.9], 10),
        ({"max_detections": 2}, [0.9, 0.7], 10),
        ({"blend": True}, [0.9, 0.7, 0.5], 10 + 4 * 0.6 / 1.5),
        ({"blend": True, "per_class": False}, [0.9, 0.7], 10 + 4 * 0.6 / 2),
    ],
)
def test_overlapping_boxes_are_suppressed_or_blended(options, scores, left):
    found = detect(YoloDetection(**options), CROWD)
    np.testing.assert_allclose(found["scores"], scores, atol=1e-6)
    np.testing.assert_allclose(found["boxes"][0, 0], 4 * left, atol=1e-3)


@pytest.mark.parametrize(
    ("after", "outputs"),
    [
        (YoloDetection(threshold=1), CROWD),
        (YoloDetection(threshold=1, blend=True), CROWD),
        (DetrDetection(), {"logits": [[0, 9]], "boxes": [[0.5] * 4]}),
        (DetrDetection(scoring="sigmoid"), {"logits": [[-9, -9]], "boxes": [[0.5] * 4]}),
        (AnchorDetection(anchors=[[0.5] * 4]), {"scores": [[-9]], "boxes": [[0] * 4]}),
    ],
)
def test_nothing_is_found(after, outputs):
    found = detect(after, outputs)
    assert [y.shape for y in found.values()] == [(0,), (0,), (0, 4)]


def test_anchors_are_shifted_and_grown_and_the_background_is_skipped(tmp_path):
    np.save(tmp_path / "anchors.npy", [[0.5, 0.5, 0.2, 0.4], [0.1, 0.1, 0.1, 0.1]])
    after = AnchorDetection(
        anchors=str(tmp_path / "anchors.npy"), scoring="softmax", background=True
    )
    offsets = [[5, -10, 0, 5 * np.log(2)], [0] * 4]
    found = detect(after, {"scores": np.log([[0.1, 0.2, 0.7], [0.8, 0.1, 0.1]]), "boxes": offsets})
    assert found["classes"].tolist() == [2]
    np.testing.assert_allclose(found["scores"], [0.7], atol=1e-6)
    np.testing.assert_allclose(found["boxes"], [[40, 100, 200, 180]], atol=1e-3)


def test_the_grids_of_ssd_mobilenet_and_of_the_face_detector():
    ssd = AnchorGrid(
        strides=(16, 32, 64, 128, 256, 512),
        aspect_ratios=(1, 2, 0.5, 3, 1 / 3),
        reduce_boxes_in_lowest_layer=True,
    ).boxes(300, 300)
    assert len(ssd) == 1917
    np.testing.assert_allclose(ssd[1], [0.5 / 19, 0.5 / 19, 0.2 * 2**0.5, 0.2 / 2**0.5], 1e-6)
    np.testing.assert_allclose(ssd[-1], [0.5, 0.5, 0.95**0.5, 0.95**0.5], 1e-6)
    faces = AnchorGrid(strides=(8, 16, 16, 16), fixed_anchor_size=True).boxes(128, 128)
    assert len(faces) == 896
    assert faces[512 + 6].tolist() == [1.5 / 8, 0.5 / 8, 1, 1]


@pytest.mark.parametrize(
    "order", [("boxes", "classes", "scores", "count"), ("scores", "boxes", "count", "classes")]
)
def test_decoded_boxes_are_counted_and_ranked_in_either_of_tensorflows_orders(order):
    boxes = [[0.1, 0.2, 0.3, 0.4], [0, 0, 1, 1], [0, 0, 1, 1]]
    outputs = {"boxes": boxes, "classes": [7, 3, 1], "scores": [0.6, 0.8, 0.9], "count": 2}
    found = detect(DecodedDetection(), {f"y{i}": outputs[name] for i, name in enumerate(order)})
    assert found["classes"].tolist() == [3, 7]
    np.testing.assert_allclose(found["boxes"], [[0, 0, 400, 200], [80, 20, 160, 60]], atol=1e-3)


@pytest.mark.parametrize(
    ("steps", "options", "shapes", "message"),
    [
        (YoloDetection, {"objectness": True}, [(6, 30)], "YOLOv5's form"),
        (YoloDetection, {"overlap": 45}, [(6, 30)], "from 0 to 1"),
        (DetrDetection, {"threshold": 50}, [(5, 4), (5, 3)], "from 0 to 1"),
        (DetrDetection, {}, [(5, 4), (5, 4)], "say which is which"),
        (DetrDetection, {"boxes": "z"}, [(5, 4), (5, 3)], 'no output "z"'),
        (DetrDetection, {}, [(5, 4), (6, 3)], "for each box"),
        (AnchorDetection, {"anchors": [[1] * 4]}, [(5, 4), (5, 3)], "5 boxes, but there are 1"),
        (AnchorDetection, {"anchors": [[1] * 3]}, [(1, 4), (1, 3)], "rows of four"),
        (AnchorDetection, {"anchors": "missing.npy"}, [(1, 4), (1, 3)], "missing.npy"),
        (DecodedDetection, {}, [(5, 4), (5,)], "say which is which"),
    ],
)
def test_outputs_and_options_that_do_not_fit_are_refused(steps, options, shapes, message):
    with pytest.raises(ConversionError, match=message):
        detect(steps(**options), {f"y{i}": np.zeros(shape) for i, shape in enumerate(shapes)})
