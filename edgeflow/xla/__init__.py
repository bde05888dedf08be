"""Traced graphs on XLA, through JAX: for GPUs and TPUs. The bits are XLA's, not the runtime's."""

from edgeflow_runtime.extras import missing_extra

try:
    import jax  # noqa: F401
except ImportError:
    raise missing_extra("jit_compile=True", "xla") from None

from edgeflow.xla import arrays, control, elementwise, products  # noqa: F401
from edgeflow.xla.execution import compile_graph, runner

__all__ = ["compile_graph", "runner"]
