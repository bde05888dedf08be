"""Models that look at a photo: classifiers, detectors and encoders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgeflow_converter.importers.engine import Arrays
from edgeflow_converter.importers.pretrained import loading
from edgeflow_converter.importers.pretrained.network import Input, import_network
from edgeflow_converter.importers.pretrained.processors import detection_steps, image_steps
from edgeflow_converter.importers.pretrained.reading import Reading, Request
from edgeflow_converter.importers.pretrained.scores import classification_steps, pipeline_scores
from edgeflow_converter.ir import DEFAULT_SIGNATURE
from edgeflow_converter.ir.task import RawSample, Task
from edgeflow_converter.pipelines.classification import RawOutput
from edgeflow_converter.pipelines.pooling import Embedding

if TYPE_CHECKING:
    from PIL.Image import Image
    from transformers import BaseImageProcessor, PreTrainedModel
    from transformers.utils import ModelOutput

_NO_PROCESSOR = "the folder has no preprocessor_config.json"
# Heights and widths. If the processor gives these two different sizes, the network's are free.
_TRIAL_PHOTOS = ((480, 640), (640, 480))


def _photo(pixels: RawSample) -> Image:
    from PIL import Image

    return Image.fromarray(np.asarray(pixels))


def image_inputs(model: PreTrainedModel, processor: BaseImageProcessor | None) -> dict[str, Input]:
    """Of the size that the processor gives, or else that the config names."""
    if processor is not None:
        with loading.loading("image processor"):
            photos = (_photo(np.zeros((*size, 3), np.uint8)) for size in _TRIAL_PHOTOS)
            wide, tall = (processor(x, return_tensors="pt")["pixel_values"].shape for x in photos)
        shape, is_free = tuple(wide[1:]), wide != tall
    else:
        size = getattr(model.config, "image_size", None)
        edges = (size, size) if isinstance(size, int) else size or _TRIAL_PHOTOS[0]
        shape, is_free = (getattr(model.config, "num_channels", 3), *edges), size is None
    free = {len(shape) - 1: "height", len(shape): "width"} if is_free else {}
    return {"pixel_values": Input(np.float32, shape, free)}


def _network(
    request: Request,
    model: PreTrainedModel,
    processor: BaseImageProcessor | None,
    outputs: Sequence[str],
) -> Reading:
    return import_network(model, image_inputs(model, processor), outputs, request.input_shapes)


def _results(
    model: PreTrainedModel, processor: BaseImageProcessor, pixels: RawSample
) -> ModelOutput:
    import torch

    with torch.no_grad(), loading.quietly():
        return model(**processor(_photo(pixels), return_tensors="pt"))


def read_classifier(request: Request) -> Reading:
    processor = loading.load_image_processor(request.repository)
    before = processor and image_steps(processor)
    model = loading.load_model(request.repository)
    labels = loading.labels_of(model)
    network = _network(request, model, processor, ["logits"]).with_labels(labels)
    if before is None:
        return network.without_steps(_NO_PROCESSOR)

    def answer(pixels: RawSample) -> Arrays:
        from transformers import ImageClassificationPipeline

        with loading.quietly():
            pipeline = ImageClassificationPipeline(model, image_processor=processor, device="cpu")
            return pipeline_scores(pipeline, _photo(pixels))

    return network.with_task(Task(before, classification_steps(model), labels), answer)


def read_detector(request: Request) -> Reading:
    processor = loading.load_image_processor(request.repository)
    steps = processor and (image_steps(processor), detection_steps(processor))
    model = loading.load_model(request.repository)
    labels = loading.labels_of(model)
    network = _network(request, model, processor, ["logits", "pred_boxes"]).with_labels(labels)
    if processor is None or steps is None:
        return network.without_steps(_NO_PROCESSOR)
    before, after = steps

    def answer(pixels: RawSample) -> Arrays:
        (found,) = processor.post_process_object_detection(
            _results(model, processor, pixels), after.threshold, [np.shape(pixels)[:2]]
        )
        best_first = found["scores"].argsort(descending=True, stable=True)
        return {
            "classes": found["labels"][best_first].int().numpy(),
            "scores": found["scores"][best_first].numpy(),
            "boxes": found["boxes"][best_first].numpy(),
        }

    return network.with_task(Task(before, after, labels), answer)


def read_encoder(request: Request) -> Reading:
    """The embedding is the model's pooled output. One with no pooler gives its last features."""
    processor = loading.load_image_processor(request.repository)
    before = processor and image_steps(processor)
    model = loading.load_base_model(request.repository)
    network = _network(request, model, processor, ["last_hidden_state", "pooler_output"])
    if processor is None or before is None:
        return network.without_steps(_NO_PROCESSOR)
    output = network.program.signatures[DEFAULT_SIGNATURE].output_ports[-1].name
    is_pooled = output == "pooler_output"

    def answer(pixels: RawSample) -> Arrays:
        values = _results(model, processor, pixels)[output][0].numpy()
        return {"values": values.ravel() if is_pooled else values}

    if is_pooled:
        return network.with_task(Task(before, Embedding(pooling=(), output=output)), answer)
    network = network.with_note("it has no pooler, so the pipeline gives its last_hidden_state")
    return network.with_task(Task(before, RawOutput(output)), answer)
