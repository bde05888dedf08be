"""TensorFlow's options for saving and loading. Those that edgeflow cannot honour are refused."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

SERVING = "serve"


def _require_this_machine(device: str | None) -> None:
    if device is not None and not device.lower().startswith(("/job:localhost", "/cpu", "cpu")):
        raise ValueError(f'experimental_io_device can only be "/job:localhost", not {device!r}')


def require_serving_tag(tags: str | Iterable[str] | None) -> None:
    if tags is not None and ({tags} if isinstance(tags, str) else set(tags)) != {SERVING}:
        raise ValueError(f'the only tag is "{SERVING}", not {tags!r}')


@dataclass(frozen=True, kw_only=True)
class SaveOptions:
    """Without `experimental_custom_gradients`, a loaded function has its operations' gradients.

    With it, a gradient that would pass through a `custom_gradient` is an error after loading.
    """

    experimental_io_device: str | None = None
    experimental_custom_gradients: bool = True

    def __post_init__(self) -> None:
        _require_this_machine(self.experimental_io_device)


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """Files are always read by this process, so the device can only be this machine."""

    experimental_io_device: str | None = None

    def __post_init__(self) -> None:
        _require_this_machine(self.experimental_io_device)
