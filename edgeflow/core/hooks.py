"""The services that lower layers need from higher ones. `edgeflow/__init__.py` sets them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from edgeflow.core.native import Runner
from edgeflow.core.tracing import Recording

# Compiles a trace for `jit_compile=True`.
compile_for_xla: Callable[[Recording], Runner]
# Turns whatever `ef.convert` takes, such as a Keras file, into what the converter takes.
converter_source: Callable[[object], Any]
# Describes whatever `ef.convert` takes as TensorBoard's GraphDef.
graph_definition: Callable[[object], object]
