"""The order of the passes."""

from __future__ import annotations

from edgeflow_converter.ir import Program


def optimize(program: Program) -> Program:
    return program
