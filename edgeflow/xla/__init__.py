"""Traced graphs on XLA, through JAX: for GPUs and TPUs. The bits are XLA's, not the runtime's."""

try:
    import jax  # noqa: F401
except ImportError:
    raise ImportError('jit_compile=True needs JAX: pip install "edgeflow[xla]"') from None

from edgeflow.xla import arrays, control, elementwise, products  # noqa: F401
from edgeflow.xla.execution import compile_graph, runner

__all__ = ["compile_graph", "runner"]
