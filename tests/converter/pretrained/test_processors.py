"""The steps that are read from an image processor give what the processor gives."""

import numpy as np
import pytest
import transformers
from PIL import Image

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.pretrained.processors import image_steps
from edgeflow_converter.ir import Graph, Port, Program, evaluate, parameter
from edgeflow_converter.pipelines.assembly import preprocessing_graph
from support.pretrained_models import photo

SQUARE = {"height": 32, "width": 32}
SHORTEST = {"shortest_edge": 36}
CROPPED = {"size": SHORTEST, "crop_size": SQUARE}
BOTH_EDGES = {"size": {"shortest_edge": 40, "longest_edge": 70}}


def processor_of(family, settings):
    return getattr(transformers, f"{family}ImageProcessorPil")(**settings)


def assert_same_pixels(processor):
    x = parameter(np.float32, (1, 3, "height", "width"))
    network = Program({"main": Graph((x,), (x,), (Port("pixel_values"),), (Port("y"),))})
    graph = preprocessing_graph(image_steps(processor), network)
    for pixels in photo(60, 83), photo(101, 41):
        expected = processor(Image.fromarray(pixels), return_tensors="pt")["pixel_values"].numpy()
        np.testing.assert_allclose(evaluate(graph, [pixels])[0], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        *[("ViT", {"size": {"height": 24, "width": 32}, "resample": x}) for x in range(6)],
        ("ViT", {"size": SQUARE, "do_rescale": False, "do_normalize": False}),
        ("ViT", {"size": SQUARE, "rescale_factor": 0.01, "image_mean": 0.3, "image_std": 2.0}),
        ("ViT", {"do_resize": False}),
        ("ViT", {"size": SHORTEST}),
        *[(x, CROPPED) for x in ("Bit", "CLIP", "MobileNetV1", "MobileNetV2", "Levit")],
        ("Bit", {"size": {"shortest_edge": 25}, "crop_size": SQUARE}),
        *[(x, {"size": SQUARE}) for x in ("Blip", "Pvt", "Siglip", "RTDetr", "ChineseCLIP")],
        ("DeiT", {"size": {"height": 37, "width": 41}, "crop_size": SQUARE}),
        (
            "Beit",
            {"size": {"height": 37, "width": 41}, "crop_size": SQUARE, "do_center_crop": True},
        ),
        ("Segformer", {"size": SQUARE, "do_center_crop": True, "crop_size": 8}),
        ("ConvNext", {"size": SHORTEST, "crop_pct": 0.8}),
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("PoolFormer", CROPPED),
        ("PoolFormer", {"size": {"height": 32, "width": 40}, "crop_size": SQUARE}),
        ("MobileViT", CROPPED | {"do_normalize": True, "image_mean": 0.5, "image_std": 0.5}),
        ("MobileViT", CROPPED | {"do_flip_channel_order": False}),
        ("EfficientNet", {"size": SQUARE, "rescale_offset": True, "image_std": [0.4, 0.5, 0.6]}),
        ("EfficientNet", {"size": SQUARE, "include_top": False}),
        *[(x, BOTH_EDGES) for x in ("Detr", "ConditionalDetr", "DeformableDetr", "Yolos")],
    ],
)
def test_the_steps_give_the_processors_pixels(family, settings):
    assert_same_pixels(processor_of(family, settings))


@pytest.mark.parametrize("size", [(32, 32), (32, 48)])
@pytest.mark.parametrize("mode", ["center", "squash"])
def test_the_steps_give_timms_pixels(mode, size):
    pytest.importorskip("timm")
    settings = {"input_size": [3, *size], "crop_pct": 0.9, "crop_mode": mode, "mean": [0.1] * 3}
    assert_same_pixels(transformers.TimmWrapperImageProcessor(settings))


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("Donut", {}, "DonutImageProcessor is not supported"),
        ("Detr", {"pad_size": SQUARE}, "with a pad_size"),
        ("Detr", {"size": {"max_height": 32, "max_width": 32}}, "with the size .*max_height"),
        ("Bit", {"do_resize": False}, "crops without resizing"),
        ("ViT", {"resample": 9}, "with the filter 9"),
    ],
)
def test_a_setting_that_is_not_followed_is_refused(family, settings, message):
    with pytest.raises(ConversionError, match=message):
        image_steps(processor_of(family, settings))
