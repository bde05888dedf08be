"""Where data enters a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, Self

import numpy as np

from edgeflow.core import TensorShape, TensorSpec
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.symbolic import KerasTensor


@also_in_keras_order(
    "shape batch_size dtype sparse ragged batch_shape input_tensor optional name",
    dtype=str | type | np.dtype | None,
    batch_shape=tuple | list | TensorShape | None,
)
@builtin
class InputLayer(Layer):
    shape: Any = field(default=None, repr=False)
    batch_size: int | None = field(default=None, repr=False)
    batch_shape: Any = None

    def __post_init__(self) -> None:
        dtype = self.dtype or "float32"
        super().__post_init__()
        if self.batch_input_shape is not None:
            self.batch_shape, self.input_shape = self.batch_input_shape, None
        shape = self.input_shape if self.shape is None else self.shape
        if (shape is None) == (self.batch_shape is None):
            raise ValueError("an Input needs either a shape, without the batch, or a batch_shape")
        if isinstance(shape, int):
            raise ValueError(f"a shape is a tuple: write ({shape},)")
        sizes = self.batch_shape if shape is None else (self.batch_size, *shape)
        self.batch_shape = tuple(TensorSpec(sizes).shape)
        self.built = True
        self._output_shapes = self.batch_shape
        placeholder = KerasTensor(self.batch_shape, "float32" if dtype == "bfloat16" else dtype)
        self._record_call((), {}, placeholder)

    def get_config(self) -> dict[str, Any]:
        return {"batch_shape": self.batch_shape, "dtype": self.output.dtype, "name": self.name}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        renamed = {key.replace("batch_input_", "batch_"): value for key, value in config.items()}
        return super().from_config(renamed)


def Input(
    shape: Sequence[int | None] | None = None,
    batch_size: int | None = None,
    dtype: Any = None,
    *,
    batch_shape: Sequence[int | None] | None = None,
    name: str | None = None,
) -> KerasTensor:
    """A placeholder for a model's input. `shape` leaves the batch out, and None is a free size."""
    return InputLayer(
        shape, batch_size, batch_shape=batch_shape, dtype=dtype, name=name or ""
    ).output
