"""Models that look at a photo: classifiers, detectors and encoders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import Arrays
from edgeflow_converter.importers.pretrained import loading
from edgeflow_converter.importers.pretrained.network import Input, import_network
from edgeflow_converter.importers.pretrained.processors import detection_steps, image_steps
from edgeflow_converter.importers.pretrained.reading import Reading, Request
from edgeflow_converter.importers.pretrained.scores import classification_steps, pipeline_scores
from edgeflow_converter.ir import DEFAULT_SIGNATURE
from edgeflow_converter.ir.ports import pin_shapes
from edgeflow_converter.ir.task import RawSample, Task
from edgeflow_converter.pipelines.classification import RawOutput
from edgeflow_converter.pipelines.pooling import Embedding

if TYPE_CHECKING:
    from PIL.Image import Image
    from transformers import BaseImageProcessor, PreTrainedModel
    from transformers.utils import ModelOutput

_NO_PROCESSOR = "the folder has no preprocessor_config.json"
# Heights and widths, in different proportions.
_TRIAL_PHOTOS = ((480, 640), (640, 416))


def _photo(pixels: RawSample) -> Image:
    from PIL import Image

    return Image.fromarray(np.asarray(pixels))


def _input_shapes(
    model: PreTrainedModel, processor: BaseImageProcessor | None
) -> list[tuple[int, ...]]:
    """For each trial photo, what the processor gives, or else what the config names."""
    if processor is not None:
        with loading.loading("image processor"):
            photos = (_photo(np.zeros((*size, 3), np.uint8)) for size in _TRIAL_PHOTOS)
            batches = [processor(x, return_tensors="pt")["pixel_values"] for x in photos]
        return [tuple(batch.shape[1:]) for batch in batches]
    size = getattr(model.config, "image_size", None)
    fixed = (size, size) if isinstance(size, int) else size
    return [(getattr(model.config, "num_channels", 3), *(fixed or x)) for x in _TRIAL_PHOTOS]


def image_network(
    request: Request,
    model: PreTrainedModel,
    processor: BaseImageProcessor | None,
    outputs: Sequence[str] | None,
) -> Reading:
    """The height and width are free if the processor gives more than one size."""
    shape, other = _input_shapes(model, processor)
    free = {} if shape == other else {len(shape) - 1: "height", len(shape): "width"}
    inputs = {"pixel_values": Input(np.float32, shape, free)}
    network = import_network(model, inputs, outputs, request.input_shapes)
    if free and not request.input_shapes:
        # A trace may keep a size free, and yet have fixed one that follows from it.
        try:
            pin_shapes(network.program, {"pixel_values": (1, *other)})
        except ConversionError:
            raise ConversionError(
                "its code exports for only one size of image. Convert the network with the task "
                f'"none" and a shape, such as --shape pixel_values=1,{",".join(map(str, shape))}'
            ) from None
    return network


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
    network = image_network(request, model, processor, ["logits"]).with_labels(labels)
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
    network = image_network(request, model, processor, ["logits", "pred_boxes"]).with_labels(labels)
    if processor is None or steps is None:
        return network.without_steps(_NO_PROCESSOR)
    before, after = steps

    def answer(pixels: RawSample) -> Arrays:
        (found,) = processor.post_process_object_detection(
            _results(model, processor, pixels), after.threshold, [np.asarray(pixels).shape[:2]]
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
    network = image_network(request, model, processor, ["last_hidden_state", "pooler_output"])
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
