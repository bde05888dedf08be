"""The settings of `tf.config` that have a meaning here."""

import importlib.util
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from edgeflow.core import native
from edgeflow.core.function import functions_run_eagerly, run_functions_eagerly
from edgeflow.core.missing import Namespace

__all__ = [
    "LogicalDeviceConfiguration", "experimental", "functions_run_eagerly", "get_visible_devices",
    "list_logical_devices", "list_physical_devices", "run_functions_eagerly",
    "set_logical_device_configuration", "set_soft_device_placement", "set_visible_devices",
    "threading",
]  # fmt: skip

threading = Namespace(
    "edgeflow.config.threading",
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


class LogicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDeviceConfiguration(NamedTuple):
    memory_limit: float | None = None


get_visible_devices = list_physical_devices


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """One for each physical device."""
    return [
        LogicalDevice(name.replace("/physical_device:", "/device:"), kind)
        for name, kind in list_physical_devices(device_type)
    ]


def set_visible_devices(
    devices: PhysicalDevice | Sequence[PhysicalDevice], device_type: str | None = None
) -> None:
    """Takes a choice that hides no device, such as no GPUs where there are none."""
    chosen = [devices] if isinstance(devices, PhysicalDevice) else list(devices)
    present = list_physical_devices()
    if unknown := [each for each in chosen if each not in present]:
        raise ValueError(f"{unknown[0]} is not one of list_physical_devices()")
    hidden = [x for x in present if x not in chosen and device_type in (None, x.device_type)]
    if hidden:
        raise RuntimeError(
            f"{hidden[0].name} cannot be hidden. Only jit_compile=True uses an accelerator: choose "
            "those with JAX_PLATFORMS or CUDA_VISIBLE_DEVICES before Python starts"
        )


def set_logical_device_configuration(
    device: PhysicalDevice, logical_devices: Sequence[LogicalDeviceConfiguration]
) -> None:
    """Takes only the configuration that every device has: one logical device with no limit."""
    if list(logical_devices) != [LogicalDeviceConfiguration()]:
        raise RuntimeError(
            f"{device.name} can be neither split nor limited: for several replicas, use "
            "distribute.MultiWorkerMirroredStrategy"
        )


def set_soft_device_placement(enabled: bool) -> None:
    """It is always on: `device` never fails for want of a device."""
    if not enabled:
        raise ValueError("device placement is always soft: ops run where they can")


def _set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """JAX has taken its share of a GPU by the time that it lists one, so this can only warn."""
    if device.device_type == "CPU":
        raise ValueError("memory growth is a setting of GPUs, not of the CPU")
    variable, wanted = "XLA_PYTHON_CLIENT_PREALLOCATE", "false" if enable else "true"
    if os.environ.get(variable, "true").lower() != wanted:
        warnings.warn(
            f"JAX manages {device.name}: set {variable}={wanted} before Python starts",
            stacklevel=2,
        )


def _enable_op_determinism() -> None:
    """The runtime always gives the same bits for the same input. XLA is outside that promise."""


experimental = Namespace(
    "edgeflow.config.experimental",
    VirtualDeviceConfiguration=LogicalDeviceConfiguration,
    enable_op_determinism=_enable_op_determinism,
    get_visible_devices=get_visible_devices,
    list_logical_devices=list_logical_devices,
    list_physical_devices=list_physical_devices,
    set_memory_growth=_set_memory_growth,
    set_virtual_device_configuration=set_logical_device_configuration,
    set_visible_devices=set_visible_devices,
)


@contextmanager
def device(device_name: str | None) -> Iterator[None]:
    """Places nothing: the runtime is on the CPU, and XLA on JAX's default device."""
    yield


def get_logger() -> logging.Logger:
    """Programs ask for it to make TensorFlow quiet. edgeflow writes nothing to it."""
    return logging.getLogger("edgeflow")
