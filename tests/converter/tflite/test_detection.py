"""Box suppression and SSD post-processing give what LiteRT gives."""

import numpy as np
import pytest

from support.tflite_models import (
    assert_close,
    check,
    given,
    noise,
    on_edgeflow,
    on_litert,
    one_operator,
    result,
)  # fmt: skip

GENERATOR = np.random.default_rng(0)
ANCHORS = GENERATOR.uniform(0.3, 0.6, (40, 4)).astype(np.float32)
SCORES = GENERATOR.uniform(size=(1, 40, 4)).astype(np.float32)


@pytest.mark.parametrize("limit", [3, 60])
def test_suppression(limit):
    boxes = np.concatenate([ANCHORS[:, :2], ANCHORS[:, :2] + ANCHORS[:, 2:]], 1)
    operands = [
        given(boxes),
        given(SCORES[0, :, 0]),
        np.int32(limit),
        np.float32(0.5),
        np.float32(0.2),
    ]
    check("NON_MAX_SUPPRESSION_V4", operands, None, [result("int32")] * 2)
    results = [result("int32"), result(), result("int32")]
    check("NON_MAX_SUPPRESSION_V5", [*operands, np.float32(0)], None, results)


def test_an_overlap_equal_to_the_bound_suppresses():
    boxes = np.float32([[0, 0, 1, 1], [0, 0, 1, 2]])
    operands = [given(boxes), given([0.9, 0.8]), np.int32(2), np.float32(0.5), np.float32(0)]
    check("NON_MAX_SUPPRESSION_V4", operands, None, [result("int32")] * 2)


@pytest.mark.parametrize(("regular", "per_box"), [(True, 1), (False, 1), (False, 2)])
@pytest.mark.parametrize("threshold", [0.1, float(np.sort(SCORES[..., 1:].ravel())[-3])])
def test_post_processing(regular, per_box, threshold):
    settings = {
        "max_detections": 6, "max_classes_per_detection": per_box, "num_classes": 3,
        "detections_per_class": 2, "use_regular_nms": regular, "nms_score_threshold": threshold,
        "nms_iou_threshold": 0.4, "y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0,
        "_output_quantized": True,
    }  # fmt: skip
    operands = [given(noise(1, 40, 4)), given(SCORES), ANCHORS]
    model = one_operator("TFLite_Detection_PostProcess", operands, settings, [result()] * 4)
    expected = on_litert(bytes(model), model.main.samples)
    for output in expected[:3]:  # LiteRT leaves the unused room as it found it
        output[:, int(expected[3][0]) * per_box :] = 0
    assert expected[3] > 0
    assert_close(on_edgeflow(bytes(model), model.main.samples), expected, 1e-5)
