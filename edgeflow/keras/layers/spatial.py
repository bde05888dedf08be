"""What layers over sequences, images and volumes share: their arguments and their layout."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from edgeflow.core import Tensor
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays

DATA_FORMATS = ("channels_last", "channels_first", None)


@builtin
class _Spatial(Layer):
    """Subclasses define `_apply` on [batch, *spatial, channels], whatever `data_format` is."""

    _: KW_ONLY
    data_format: str | None = None

    rank: ClassVar[int]

    def __post_init__(self) -> None:
        self.data_format = self.data_format or "channels_last"
        if self.data_format not in DATA_FORMATS:
            raise ValueError(f"{self.data_format!r} is not a data_format")
        super().__post_init__()

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        if self.rank == 1 and not self._channels_first:  # some of Keras's have no other layout
            config.pop("data_format", None)
        return config

    def _per_axis(self, name: str, default: Any = None) -> None:
        """Turns a field of one positive number into a tuple with one for each axis."""
        value = default if getattr(self, name) is None else getattr(self, name)
        sizes = (value,) * self.rank if np.ndim(value) == 0 else tuple(value)
        if len(sizes) != self.rank or not all(
            isinstance(size, int | np.integer) and size >= 1 for size in sizes
        ):
            raise ValueError(f"{name} is a positive integer or {self.rank} of them, not {value!r}")
        setattr(self, name, tuple(map(int, sizes)))

    @property
    def _channels_first(self) -> bool:
        return self.data_format == "channels_first"

    def _channels(self, shape: Any) -> Any:
        if len(shape) != self.rank + 2:
            axes = ["length", "height, width", "depth, height, width"][self.rank - 1]
            wanted = f"channels, {axes}" if self._channels_first else f"{axes}, channels"
            raise ValueError(f"{type(self).__name__} takes [batch, {wanted}], not {list(shape)}")
        return shape[1 if self._channels_first else -1]

    def call(self, inputs: Tensor) -> Tensor:
        return self._on_batch(inputs, self._apply)

    def _on_batch(self, x: Tensor, step: Callable[[Tensor], Tensor]) -> Tensor:
        self._channels(x.shape)
        if not self._channels_first:
            return step(x)
        return arrays.move_axis(step(arrays.move_axis(x, 1, -1)), -1, 1)

    def _on_images(self, x: Tensor, step: Callable[[Tensor], Tensor]) -> Tensor:
        """For the layers that also take one image without a batch."""
        return self._on_batch(x[None], step)[0] if x.ndim == 3 else self._on_batch(x, step)

    def _apply(self, x: Tensor) -> Tensor:
        raise NotImplementedError


def padding_of(name: str) -> p.Padding:
    if name.lower() not in ("valid", "same"):
        raise ValueError(f'padding is "valid" or "same", not {name!r}')
    return p.Padding.SAME_UPPER if name.lower() == "same" else p.Padding.EXPLICIT
