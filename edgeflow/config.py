"""The settings of `tf.config` that have a meaning here."""

import importlib.util
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple

from edgeflow.core import native
from edgeflow.core.function import functions_run_eagerly, run_functions_eagerly

__all__ = ["functions_run_eagerly", "list_physical_devices", "run_functions_eagerly", "threading"]

threading = SimpleNamespace(
    set_intra_op_parallelism_threads=native.set_threads,
    get_intra_op_parallelism_threads=native.get_threads,
)


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The CPU, and the accelerators that JAX finds, which `jit_compile=True` runs on."""
    devices = [("CPU", 0)]
    if device_type != "CPU" and importlib.util.find_spec("jax"):
        import jax

        devices += [(d.platform.upper(), d.id) for d in jax.local_devices() if d.platform != "cpu"]
    return [
        PhysicalDevice(f"/physical_device:{kind}:{number}", kind)
        for kind, number in devices
        if device_type in (None, kind)
    ]


@contextmanager
def device(device_name: str | None) -> Iterator[None]:
    """Places nothing: the runtime is on the CPU, and XLA on JAX's default device."""
    yield


def get_logger() -> logging.Logger:
    """Programs ask for it to make TensorFlow quiet. edgeflow writes nothing to it."""
    return logging.getLogger("edgeflow")
