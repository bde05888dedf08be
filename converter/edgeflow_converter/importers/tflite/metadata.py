"""The task that a TFLite file's metadata describes, read as MediaPipe's tasks read it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from mmap import mmap

import numpy as np

from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite.labels import appended_labels
from edgeflow_converter.importers.tflite.metadata_tables import (
    AnchorDecoding,
    Metadata,
    TensorMetadata,
    read_metadata,
)
from edgeflow_converter.importers.tflite.model import Signature
from edgeflow_converter.importers.tflite.reader import MALFORMED
from edgeflow_converter.ir import Graph, Program
from edgeflow_converter.ir.task import Postprocessing, Task
from edgeflow_converter.pipelines.assembly import with_pipeline
from edgeflow_converter.pipelines.classification import Classification, RawOutput
from edgeflow_converter.pipelines.detection import AnchorDetection, AxisOrder, DecodedDetection
from edgeflow_converter.pipelines.images import ImageSteps

_AXIS_ORDERS: dict[tuple[int, ...], AxisOrder] = {(0, 1, 2, 3): "xy", (1, 0, 3, 2): "yx"}
# The metadata has no field for how much boxes may overlap. This is MediaPipe's default.
_OVERLAP = 0.3


def with_metadata(program: Program, signature: Signature, content: bytes | mmap) -> Program:
    """The program with its labels, and with its task if it takes one image.

    The network runs without its metadata, so what is wrong with that only leaves a note.
    """
    try:
        metadata = read_metadata(content)
    except MALFORMED:
        return _noted(_labelled(program, appended_labels(content)), "it is damaged")
    files = [each.label_file for each in metadata.outputs if each.label_file] if metadata else []
    labels = appended_labels(content, files[0] if files else None)
    program = _labelled(program, labels)
    if metadata is None or not any(each.is_image for each in metadata.inputs):
        return program
    try:
        graph = program.signatures[signature.name]
        before = _image_steps(metadata, graph)
        program = replace(program, preprocessing=before)
        if files and not labels:
            raise ConversionError(f'its labels, "{files[0]}", are missing or cannot be read')
        task = Task(before, _steps_after(metadata, signature, graph), labels or None)
        with_pipeline(program, program, task)  # raises if the steps do not fit the network
    except ConversionError as error:
        return _noted(program, str(error))
    return replace(program, task=task)


def _labelled(program: Program, labels: list[str]) -> Program:
    return replace(program, provenance=replace(program.provenance, labels=tuple(labels) or None))


def _noted(program: Program, reason: str) -> Program:
    note = one_line(f"The source's metadata does not describe a whole task: {reason}.")
    return replace(program, notes=(*program.notes, note))


def _image_steps(metadata: Metadata, graph: Graph) -> ImageSteps:
    if len(metadata.inputs) != 1:
        raise ConversionError("the network has other inputs beside the image")
    (image,), dtype = metadata.inputs, graph.inputs[0].dtype
    # MediaPipe and the Task library give a uint8 input the pixels, whatever the mean and std.
    if dtype == np.uint8:
        return ImageSteps(layout="channels-last")
    if not image.mean or not image.std:
        raise ConversionError("it does not say how the pixels are normalized")
    return ImageSteps(scale=1.0, mean=image.mean, std=image.std, layout="channels-last")


def _steps_after(metadata: Metadata, signature: Signature, graph: Graph) -> Postprocessing:
    if len(metadata.outputs) != len(signature.subgraph.outputs):
        raise ConversionError("it does not describe each of the network's outputs")
    if any(each.is_calibrated for each in metadata.outputs):
        raise ConversionError("it asks for score calibration, which is not supported")
    names = {index: name for name, index in signature.outputs.items()}
    described = zip(signature.subgraph.outputs, metadata.outputs, strict=True)
    outputs = {names[index]: each for index, each in described if index in names}
    if len(outputs) == 1:
        ((name, output),) = outputs.items()
        is_vector = sum(size != 1 for size in graph.outputs[0].shape) <= 1
        return Classification("none", name) if output.label_file and is_vector else RawOutput(name)
    if not any(each.box_format for each in outputs.values()):
        raise ConversionError(f"it does not say what the {len(outputs)} outputs mean")
    detector = _detector(outputs, metadata.decoding)
    stated = [each.threshold for each in outputs.values() if each.threshold is not None]
    return replace(detector, threshold=stated[0]) if stated else detector


def _detector(
    outputs: Mapping[str, TensorMetadata], decoding: AnchorDecoding | None
) -> AnchorDetection | DecodedDetection:
    boxes, box_format = next((name, x.box_format) for name, x in outputs.items() if x.box_format)
    order = _AXIS_ORDERS.get(box_format.order)
    if order is None or not box_format.has_corners:
        raise ConversionError("its boxes are not two corners, which is the form that is supported")
    if decoding:
        return AnchorDetection(
            anchors=decoding.anchors,
            order=order,
            box_scales=decoding.box_scales,
            exponential=decoding.exponential,
            scoring="sigmoid" if decoding.sigmoid else "none",
            overlap=_OVERLAP,
            per_class=False,
            boxes=boxes,
        )
    if len(outputs) != 4:
        raise ConversionError("it gives no anchors for the detector's boxes")
    # These names are fixed by the metadata's writers, and are what its readers go by.
    roles = {each.name: name for name, each in outputs.items()}
    steps = DecodedDetection(order=order, in_pixels=box_format.in_pixels)
    if not roles.keys() >= {"category", "score"}:
        return steps
    classes, scores = roles["category"], roles["score"]
    count = next(name for name in outputs if name not in (boxes, classes, scores))
    return replace(steps, boxes=boxes, classes=classes, scores=scores, count=count)
