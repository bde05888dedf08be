"""Logs for TensorBoard, under TensorFlow's names."""

from edgeflow.summary.graphs import graph
from edgeflow.summary.values import embedding, histogram, image, scalar
from edgeflow.summary.writer import SummaryWriter, create_file_writer

__all__ = [
    "SummaryWriter", "create_file_writer", "embedding", "graph", "histogram", "image", "scalar",
]  # fmt: skip
