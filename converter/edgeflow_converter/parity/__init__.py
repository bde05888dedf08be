"""The proof that a .eflow file agrees with its source, and the search for the cause if not."""

from edgeflow_converter.parity.engines import Engine
from edgeflow_converter.parity.reading import read_tensors
from edgeflow_converter.parity.report import LayerParity, OutputParity, Report
from edgeflow_converter.parity.verification import TOLERANCES, verify

__all__ = [
    "Engine", "LayerParity", "OutputParity", "Report", "TOLERANCES", "read_tensors", "verify",
]  # fmt: skip
