"""An image processor of transformers or timm, as edgeflow's steps.

A processor's class decides which of its settings count, and how. So only known classes are read.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.pipelines.detection import DetrDetection
from edgeflow_converter.pipelines.images import Filter, ImageSteps

if TYPE_CHECKING:
    from transformers import BaseImageProcessor as Processor

# A height and a width.
_Size: TypeAlias = tuple[int, int]

# By their numbers in Pillow.
_FILTERS: tuple[Filter, ...] = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
# From this size on, ConvNeXt stretches a photo and no longer crops it.
_CONVNEXT_STRETCHES_FROM = 384


def _refusal(processor: Processor, cause: str) -> ConversionError:
    return ConversionError(
        f"its {_name_of(processor)} is not supported{cause}. "
        'The task "none" converts the network without it'
    )


def _name_of(processor: Processor) -> str:
    return type(processor).__name__.removesuffix("Pil")


def _crop_size(processor: Processor) -> _Size | None:
    if not processor.do_center_crop:
        return None
    return processor.crop_size.height, processor.crop_size.width


def _fit(processor: Processor, resized: int | _Size | None, crop: _Size | None) -> ImageSteps:
    """`resized` is the length of the shorter edge, or the whole size."""
    if resized is None:
        if crop:
            raise _refusal(processor, " where it crops without resizing")
        return ImageSteps(fit="none")
    if isinstance(resized, int):
        if crop:
            return ImageSteps(fit="crop", shortest_edge=resized, size=crop)
        return ImageSteps(fit="keep-aspect", shortest_edge=resized)
    if crop and crop != resized:
        return ImageSteps(fit="crop", stretch_to=resized, size=crop)
    return ImageSteps(fit="stretch", size=resized)


def _standard_fit(processor: Processor, crop: _Size | None, multiple: int = 1) -> ImageSteps:
    size = processor.size
    if not processor.do_resize:
        return _fit(processor, None, crop)
    if size.shortest_edge and size.longest_edge and not crop:
        return ImageSteps(
            fit="keep-aspect",
            shortest_edge=size.shortest_edge,
            longest_edge=size.longest_edge,
            multiple=multiple,
        )
    if size.longest_edge or size.max_height or not (size.shortest_edge or size.height):
        raise _refusal(processor, f" with the size {dict(size)}{' and a crop' if crop else ''}")
    return _fit(processor, size.shortest_edge or (size.height, size.width), crop)


def _numbers(values: object) -> tuple[float, ...]:
    return tuple(np.ravel(np.asarray(values, np.float64)).tolist())


def _with_values(steps: ImageSteps, processor: Processor) -> ImageSteps:
    """With the processor's filter, scale, mean and standard deviation."""
    if processor.resample not in (None, *range(len(_FILTERS))):
        raise _refusal(processor, f" with the filter {processor.resample!r}")
    return replace(
        steps,
        filter="bilinear" if processor.resample is None else _FILTERS[processor.resample],
        scale=processor.rescale_factor if processor.do_rescale else 1.0,
        mean=_numbers(processor.image_mean) if processor.do_normalize else (),
        std=_numbers(processor.image_std) if processor.do_normalize else (),
    )


def _standard(processor: Processor) -> ImageSteps:
    return _with_values(_standard_fit(processor, _crop_size(processor)), processor)


def _never_cropping(processor: Processor, multiple: int = 1) -> ImageSteps:
    return _with_values(_standard_fit(processor, None, multiple), processor)


def _convnext(processor: Processor) -> ImageSteps:
    if not processor.do_resize:
        return _standard(processor)
    edge = processor.size.shortest_edge
    if not edge or _crop_size(processor) not in (None, (edge, edge)):
        raise _refusal(processor, " without a shortest_edge, or with a second crop")
    resized = int(edge / processor.crop_pct) if edge < _CONVNEXT_STRETCHES_FROM else (edge, edge)
    return _with_values(_fit(processor, resized, (edge, edge)), processor)


def _levit(processor: Processor) -> ImageSteps:
    if not (processor.do_resize and processor.size.shortest_edge):
        return _standard(processor)
    resized = int(256 / 224 * processor.size.shortest_edge)
    return _with_values(_fit(processor, resized, _crop_size(processor)), processor)


def _poolformer(processor: Processor) -> ImageSteps:
    if not processor.do_resize or processor.crop_pct is None:
        return _standard(processor)
    size = processor.size
    edges = [size.shortest_edge] * 2 if size.shortest_edge else [size.height, size.width]
    height, width = (int(edge / processor.crop_pct) for edge in edges)
    resized = height if edges[0] == edges[1] else (height, width)
    return _with_values(_fit(processor, resized, _crop_size(processor)), processor)


def _mobilevit(processor: Processor) -> ImageSteps:
    """It never normalizes."""
    steps = replace(_standard(processor), mean=(), std=())
    return replace(steps, channels="bgr") if processor.do_flip_channel_order else steps


def _efficientnet(processor: Processor) -> ImageSteps:
    """It may subtract 1 after scaling, and divide by the standard deviation a second time."""
    steps = _standard(processor)
    offset = 1.0 if processor.do_rescale and processor.rescale_offset else 0.0
    again = processor.image_std if processor.include_top else 1.0
    mean, std = np.add(steps.mean or 0.0, offset), np.multiply(steps.std or 1.0, again)
    return replace(steps, mean=_numbers(mean), std=_numbers(std))


def _timm(processor: Processor) -> ImageSteps:
    """From the model's pretrained_cfg. Like timm itself, it does not use the sizes for testing."""
    settings = processor.data_config
    channels, height, width = settings["input_size"]
    mode, fraction = settings["crop_mode"], settings["crop_pct"]
    if mode not in ("center", "squash") or channels != 3:
        raise _refusal(processor, f" with the crop_mode {mode!r} and {channels} channels")
    if settings["interpolation"] not in _FILTERS:
        raise _refusal(processor, f" with the interpolation {settings['interpolation']!r}")
    stretched = (math.floor(height / fraction), math.floor(width / fraction))
    return ImageSteps(
        fit="crop",
        size=(height, width),
        crop_fraction=fraction if mode == "center" else None,
        stretch_to=stretched if mode == "squash" else None,
        rounding="torchvision",
        filter=settings["interpolation"],
        mean=_numbers(settings["mean"]),
        std=_numbers(settings["std"]),
    )


_STANDARD_FAMILIES = (
    "Beit", "Bit", "Blip", "ChineseCLIP", "CLIP", "DeiT", "MobileNetV1", "MobileNetV2", "Pvt",
    "Siglip", "ViT",
)  # fmt: skip
# By the start of the processor's name.
_FAMILIES: Mapping[str, Callable[[Processor], ImageSteps]] = {
    **dict.fromkeys(_STANDARD_FAMILIES, _standard),
    "ConditionalDetr": _never_cropping,
    "ConvNext": _convnext,
    "DeformableDetr": _never_cropping,
    "Detr": _never_cropping,
    "EfficientNet": _efficientnet,
    "Levit": _levit,
    "MobileViT": _mobilevit,
    "PoolFormer": _poolformer,
    "RTDetr": _never_cropping,
    "Segformer": _never_cropping,
    "TimmWrapper": _timm,
    "Yolos": partial(_never_cropping, multiple=16),
}
# How each family's post_process_object_detection reads the logits.
_DETECTORS: Mapping[str, DetrDetection] = {
    "ConditionalDetr": DetrDetection(scoring="sigmoid", top_k=100),
    "DeformableDetr": DetrDetection(scoring="sigmoid", top_k=100),
    "Detr": DetrDetection(scoring="softmax"),
    "RTDetr": DetrDetection(scoring="sigmoid"),
    "Yolos": DetrDetection(scoring="softmax"),
}


def _family_of(processor: Processor) -> str:
    return _name_of(processor).removesuffix("ImageProcessor")


def image_steps(processor: Processor) -> ImageSteps:
    """What the processor does to one photo."""
    if _family_of(processor) not in _FAMILIES:
        raise _refusal(processor, "")
    # Without a pad_size it pads to the largest photo of a batch, which leaves one photo alone.
    if getattr(processor, "do_pad", None) and getattr(processor, "pad_size", None):
        raise _refusal(processor, " with a pad_size")
    return _FAMILIES[_family_of(processor)](processor)


def detection_steps(processor: Processor) -> DetrDetection:
    if _family_of(processor) not in _DETECTORS:
        raise _refusal(processor, " for detection")
    return replace(_DETECTORS[_family_of(processor)], logits="logits", boxes="pred_boxes")
