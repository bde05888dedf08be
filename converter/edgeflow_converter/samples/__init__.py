"""Sample data, from arrays, datasets, files or noise, as batches that fit a model's inputs."""

from edgeflow_converter.samples.batch import Batch, InputSpec, SampleError, Spec, input_specs
from edgeflow_converter.samples.files import Files
from edgeflow_converter.samples.streams import batches, by_signature

__all__ = [
    "Batch",
    "Files",
    "InputSpec",
    "SampleError",
    "Spec",
    "batches",
    "by_signature",
    "input_specs",
]
