"""Whether a .eflow file agrees with its source, and the search for the cause if not."""

from edgeflow_converter.agreement import OutputParity
from edgeflow_converter.importers.engine import Engine
from edgeflow_converter.parity.reading import read_tensors
from edgeflow_converter.parity.report import LayerParity, Report
from edgeflow_converter.parity.tolerances import TOLERANCES
from edgeflow_converter.parity.verification import Verification, verify

__all__ = [
    "Engine", "LayerParity", "OutputParity", "Report", "TOLERANCES", "Verification",
    "read_tensors", "verify",
]  # fmt: skip
