"""The pipeline that a scaling alone implies: stretch the photo, scale it, and give the output."""

from __future__ import annotations

from dataclasses import replace

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.provenance import Scaling
from edgeflow_converter.ir.task import Postprocessing, Task
from edgeflow_converter.pipelines.assembly import network_inputs, preprocessing_graph
from edgeflow_converter.pipelines.classification import Classification, RawOutput, outputs_of
from edgeflow_converter.pipelines.images import ImageSteps


def with_scaling(source: Program, scaling: Scaling) -> Program:
    """Records the scaling. For images, it replaces any steps that the source has."""
    steps = None if scaling.for_images is False else _image_steps(source, scaling)
    if scaling.for_images is None:
        scaling = replace(scaling, for_images=steps is not None)
    scaled = replace(source, provenance=replace(source.provenance, scaling=scaling))
    if not scaling.for_images:
        return scaled
    after = _last_step(source)
    scaled = replace(scaled, task=Task(steps, after) if steps and after else None)
    if source.task:
        note = "the source's own steps are not stored, since --scale, --mean or --std was given"
        return replace(scaled, notes=(*source.notes, note))
    return scaled


def _image_steps(source: Program, scaling: Scaling) -> ImageSteps | None:
    """None if the network does not take one image."""
    ports = network_inputs(source)
    if len(ports) != 1 or len(ports[0].shape) < 3:
        return None
    has_fixed_size = all(isinstance(size, int) for size in ports[0].shape[1:])
    try:
        steps = ImageSteps(
            fit="stretch" if has_fixed_size else "none",
            scale=scaling.scale,
            mean=scaling.mean,
            std=scaling.std,
        )
        preprocessing_graph(steps, source)
    except ConversionError:
        return None
    return steps


def _last_step(source: Program) -> Postprocessing | None:
    """None if there are several outputs, of which any might be the answer."""
    outputs = list(outputs_of(source).values())
    if len(outputs) != 1:
        return None
    sizes = [size for size in outputs[0].shape[1:] if size != 1]
    return Classification("none") if sizes == [len(source.provenance.labels or ())] else RawOutput()
