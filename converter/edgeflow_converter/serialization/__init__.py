"""The .eflow file. docs/format.md describes it."""

from edgeflow_converter.serialization.container import FORMAT_VERSION
from edgeflow_converter.serialization.reader import read_pipeline, read_program, read_provenance
from edgeflow_converter.serialization.writer import SelfTest, write_program

__all__ = [
    "FORMAT_VERSION",
    "SelfTest",
    "read_pipeline",
    "read_program",
    "read_provenance",
    "write_program",
]
