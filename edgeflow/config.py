"""The settings of `tf.config` that have a meaning here."""

from types import SimpleNamespace

from edgeflow.core import native
from edgeflow.core.function import functions_run_eagerly, run_functions_eagerly

__all__ = ["functions_run_eagerly", "run_functions_eagerly", "threading"]

threading = SimpleNamespace(
    set_intra_op_parallelism_threads=native.set_threads,
    get_intra_op_parallelism_threads=native.get_threads,
)
