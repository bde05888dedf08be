"""LSTMs over sequences of images and the like, whose products are convolutions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, fields
from typing import ClassVar

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape, nest
from edgeflow.core.types import SizeLike, Structure
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.seeds import SeedGenerator
from edgeflow.keras.layers.dense import _WithKernel, require_positive
from edgeflow.keras.layers.dropout import dropout_factors, require_rate
from edgeflow.keras.layers.options import (
    activation_option,
    constraint_option,
    initializer_option,
    regularizer_option,
)
from edgeflow.keras.layers.recurrent import _Memory, _Recurrent
from edgeflow.keras.layers.spatial import _Spatial, padding_of
from edgeflow_converter.compose import arrays, recurrent
from edgeflow_converter.compose.convolution import convolve

_GATES = 4  # input, forget, candidate and output


@builtin
class _Options(_Spatial, _WithKernel):
    """The arguments that the cell shares with its layer."""

    filters: int
    kernel_size: int | Sequence[int]
    strides: int | Sequence[int] = 1
    padding: str = "valid"
    _: KW_ONLY
    dilation_rate: int | Sequence[int] = 1
    activation: Callable[[Tensor], Tensor] = activation_option("tanh")
    recurrent_activation: Callable[[Tensor], Tensor] = activation_option("sigmoid")
    use_bias: bool = True
    recurrent_initializer: object = initializer_option("orthogonal")
    unit_forget_bias: bool = True
    recurrent_regularizer: object = regularizer_option()
    recurrent_constraint: object = constraint_option()
    dropout: float = 0.0
    recurrent_dropout: float = 0.0
    seed: int | None = None

    def __post_init__(self) -> None:
        require_positive(filters=self.filters)
        require_rate(dropout=self.dropout, recurrent_dropout=self.recurrent_dropout)
        for name in "kernel_size", "strides", "dilation_rate":
            self._per_axis(name)
        padding_of(self.padding)
        super().__post_init__()


@builtin
class _ConvLSTMCell(_Options):
    """Holds the weights. Its tensors have their channels last, whatever `data_format` is."""

    _: KW_ONLY
    rank: int  # type: ignore[misc]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dropout or self.recurrent_dropout:
            self.seed_generator = SeedGenerator(self.seed)

    def build(self, input_shape: TensorShape) -> None:
        window, width = nest.flatten(self.kernel_size), _GATES * self.filters
        self.kernel = self._add_named_weight(
            "kernel", (*window, self._channels(input_shape), width)
        )
        self.recurrent_kernel = self._add_named_weight(
            "recurrent_kernel", (*window, self.filters, width), like="recurrent"
        )
        self._add_bias(width)
        if self.use_bias and self.unit_forget_bias:
            self.bias.buffer[self.filters : 2 * self.filters] = np.float32(1)

    def dropout_of_gates(self, shape: Sequence[SizeLike], rate: float) -> list[Tensor]:
        """Each gate has a pattern of its own, which holds for all the steps."""
        seeds, dtype = self.seed_generator, self.compute_dtype
        return [dropout_factors(shape, rate, seeds, dtype) for _ in range(_GATES)]

    def project(self, x: Tensor, training: bool | None) -> Tensor:
        """The inputs' part of the gates, for all the steps of [time, batch, ...] at once."""
        time, batch, *image = arrays.sizes(x)

        def convolved(steps: Tensor, kernel: Tensor) -> Tensor:
            y = convolve(
                arrays.reshape(steps, [time * batch, *image]),
                kernel,
                strides=nest.flatten(self.strides),
                dilations=nest.flatten(self.dilation_rate),
                padding=padding_of(self.padding),
            )
            return arrays.reshape(y, [time, batch, *arrays.sizes(y)[1:]])

        drops = training and self.dropout
        kept = self.dropout_of_gates([batch, *image], self.dropout) if drops else []
        projected = _by_gate(convolved, x, self.kernel, kept)
        return projected if self.bias is None else projected + self.bias

    def step(self, projected: Tensor, h: Tensor, c: Tensor, kept: list[Tensor]) -> list[Tensor]:
        def convolved(state: Tensor, kernel: Tensor) -> Tensor:
            return convolve(state, kernel, padding=padding_of("same"))

        gates = projected + _by_gate(convolved, h, self.recurrent_kernel, kept)
        input_gate, forget_gate, candidate, output_gate = ef.split(gates, _GATES, -1)
        gate = self.recurrent_activation
        c = gate(forget_gate) * c + gate(input_gate) * self.activation(candidate)
        return [gate(output_gate) * self.activation(c), c]


def _by_gate(
    product: Callable[[Tensor, Tensor], Tensor], x: Tensor, kernel: Tensor, kept: list[Tensor]
) -> Tensor:
    """One product for all the gates, or with dropout one for each."""
    if not kept:
        return product(x, kernel)
    parts = zip(kept, ef.split(kernel, _GATES, -1), strict=True)
    return ef.concat([product(x * factors, part) for factors, part in parts], -1)


@builtin
class _ConvLSTM(_Recurrent, _Options):  # type: ignore[misc]  # `call` is the first base's
    """Shi et al. (2015). The states h and c have the shape of one step's output."""

    rank: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        names = {each.name for each in fields(_Options)} - {"name", "activity_regularizer"}
        options = {name: getattr(self, name) for name in names}
        self.cell = _ConvLSTMCell(name=self.name, rank=self.rank, **options)

    @property
    def state_size(self) -> list[int]:
        return [self.filters, self.filters]

    def build(self, input_shape: TensorShape | list[TensorShape]) -> None:
        shape = input_shape[0] if isinstance(input_shape, list) else input_shape
        if len(shape) != self.rank + 3 or not all(isinstance(size, int) for size in shape[2:]):
            raise ValueError(
                f"{type(self).__name__} takes a batch, a time and {self.rank + 1} more axes of "
                f"fixed sizes, not {list(shape)}"
            )
        if not self.cell.built:
            self.cell.build(TensorShape((shape[0], *shape[2:])))
        sizes = self._output_sizes(shape[3:] if self._channels_first else shape[2:-1])
        self._state_shape = (
            (self.filters, *sizes) if self._channels_first else (*sizes, self.filters)
        )
        if self.stateful:
            self._memory = _Memory(self.name, shape[0], [self._state_shape] * 2, self.compute_dtype)

    def _output_sizes(self, sizes: Sequence[int]) -> list[int]:
        extents = (np.array(self.kernel_size) - 1) * self.dilation_rate + 1
        places = np.array(sizes) if self.padding.lower() == "same" else sizes - extents + 1
        return [int(size) for size in np.ceil(places / self.strides)]

    def get_initial_state(self, batch_size: SizeLike) -> list[Tensor]:
        return [ef.zeros([batch_size, *self._state_shape], self.compute_dtype)] * 2

    def _recur(
        self, x: Tensor, initial: list[Tensor], mask: Tensor | None, training: bool | None
    ) -> tuple[Tensor, Tensor, Structure[Tensor]]:
        if self._channels_first:
            x = arrays.move_axis(x, 2, -1)
            initial = [arrays.move_axis(state, 1, -1) for state in initial]
        if mask is not None:
            mask = arrays.reshape(mask, [*arrays.sizes(mask)[:2], *[1] * self.rank])
        kept = []
        if training and self.recurrent_dropout:
            kept = self.cell.dropout_of_gates(arrays.sizes(initial[0]), self.recurrent_dropout)
        outputs, *final = recurrent.recur(
            lambda projected, h, c: self.cell.step(projected, h, c, kept),
            self.cell.project(x, training),
            initial,
            mask=mask,
            reverse=self.go_backwards,
        )
        if mask is not None:
            outputs = self._masked(outputs, ef.expand_dims(mask, -1))
        if self._channels_first:
            outputs = arrays.move_axis(outputs, -1, 2)
            final = [arrays.move_axis(state, -1, 1) for state in final]
        last = final[0] if mask is None else outputs[0 if self.go_backwards else -1]
        return outputs, last, final


@builtin
class ConvLSTM1D(_ConvLSTM):
    """Over [batch, time, length, channels]."""

    rank = 1


@builtin
class ConvLSTM2D(_ConvLSTM):
    """Over [batch, time, height, width, channels]."""

    rank = 2


@builtin
class ConvLSTM3D(_ConvLSTM):
    """Over [batch, time, depth, height, width, channels]."""

    rank = 3
