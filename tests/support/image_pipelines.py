"""Pipelines around networks whose results are known, to test the steps for images alone."""

import io

import numpy as np
import PIL
from PIL import Image

from edgeflow_converter.ir import Graph, Port, Program, parameter
from edgeflow_converter.ir.task import Task
from edgeflow_converter.passes import optimize
from edgeflow_converter.pipelines.assembly import preprocessing_graph, with_pipeline
from edgeflow_converter.serialization import write_program
from edgeflow_runtime import Interpreter


def photo(height, width, channels=3):
    return np.random.default_rng([height, width]).integers(
        0, 256, (height, width, channels), np.uint8
    )


def pillow_resized(pixels, height, width, filter="bilinear"):
    """Before version 13 Pillow took the axes in another order, so there they go one at a time."""
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    resample = Image.Resampling[filter.upper()]
    is_older = int(PIL.__version__.split(".")[0]) < 13
    if is_older and image.height - height > max(2 * (image.width - width), 0):
        image = image.resize((image.width, height), resample)
    return np.atleast_3d(np.asarray(image.resize((width, height), resample)))


def written(program):
    file = io.BytesIO()
    write_program(program, file)
    return file.getvalue()


def network(shape, dtype=np.float32, *, port=None, mask=None, outputs=None):
    """It gives its inputs back, or else the constant `outputs`."""
    inputs = {port or Port("image"): parameter(dtype, shape)}
    if mask is not None:
        inputs[Port("mask")] = parameter(np.int64, mask)
    results = inputs if outputs is None else {Port(name): y for name, y in outputs.items()}
    graph = Graph(tuple(inputs.values()), tuple(results.values()), tuple(inputs), tuple(results))
    return Program({"main": graph})


def preprocessor(steps, program):
    """From pixels to the network's inputs, by name."""
    interpreter = Interpreter(written(Program({"main": preprocessing_graph(steps, program)})))
    return lambda pixels: interpreter.run({"pixels": pixels})


def pipeline(program, before, after):
    """From pixels to the answer's tensors, by name."""
    interpreter = Interpreter(
        written(with_pipeline(optimize(program), program, Task(before, after)))
    )
    return lambda pixels: interpreter.run({"pixels": pixels}, "pipeline")
