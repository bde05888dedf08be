"""Logs for TensorBoard, under TensorFlow's names."""

from edgeflow.core.missing import explain_missing_names
from edgeflow.summary.graphs import graph
from edgeflow.summary.values import embedding, histogram, image, scalar, text
from edgeflow.summary.writer import SummaryWriter, create_file_writer, flush

__all__ = [
    "SummaryWriter", "create_file_writer", "embedding", "flush", "graph", "histogram", "image",
    "scalar", "text",
]  # fmt: skip

explain_missing_names(__name__)
