"""The questions of `tf.test` with which programs look for a GPU."""

from edgeflow import config
from edgeflow.core.missing import explain_missing_names

__all__ = ["gpu_device_name", "is_built_with_cuda", "is_built_with_gpu_support", "is_gpu_available"]


def is_gpu_available() -> bool:
    """Whether JAX finds one, for `jit_compile=True`."""
    return bool(config.list_logical_devices("GPU"))


def gpu_device_name() -> str:
    """Empty if there is no GPU."""
    return next((device.name for device in config.list_logical_devices("GPU")), "")


def is_built_with_gpu_support() -> bool:
    """The runtime has kernels for processors only."""
    return False


is_built_with_cuda = is_built_with_gpu_support


explain_missing_names(__name__)
