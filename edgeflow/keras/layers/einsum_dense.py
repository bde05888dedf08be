"""A dense layer whose product is written as an einsum."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.layers.dense import _WithKernel
from edgeflow.keras.layers.options import activation_option

_EQUATIONS = (
    r"([a-zA-Z]+),([a-zA-Z]+)->([a-zA-Z]+)",
    r"\.{3}([a-zA-Z]+),([a-zA-Z]+)->\.{3}([a-zA-Z]+)",
    r"([a-zA-Z]+)\.{3},([a-zA-Z]+)->([a-zA-Z]+)\.{3}",
)


@builtin
class EinsumDense(_WithKernel):
    """activation(einsum(equation, inputs, kernel) + bias)

    `output_shape` leaves out the batch and the axes of "...". `bias_axes` are output letters.
    """

    equation: str
    output_shape: int | Sequence[int | None]
    activation: Callable[[Tensor], Tensor] | str | None = activation_option(None)
    bias_axes: str | None = None

    def __post_init__(self) -> None:
        found = next(filter(None, (re.fullmatch(x, self.equation) for x in _EQUATIONS)), None)
        if found is None:
            raise ValueError(
                'the equation is like "ab,bc->ac", "...b,bc->...c" or "ab...,bc->ac...", '
                f"not {self.equation!r}"
            )
        self._letters = found.groups()
        if not set(self.bias_axes or "") <= set(found[3]):
            raise ValueError(f"bias_axes {self.bias_axes!r} are not all axes of the output")
        self.use_bias = bool(self.bias_axes)
        super().__post_init__()

    def build(self, input_shape: TensorShape) -> None:
        taken, kernel, given = self._letters
        skips_first = self.equation.startswith("...")
        skipped = len(input_shape) - len(taken)
        stated = TensorShape(self.output_shape)
        named = given if skips_first else given[1:]
        if skipped < 0 or (skipped and "..." not in self.equation) or len(stated) != len(named):
            raise ValueError(
                f"{self.equation!r} does not fit inputs of {input_shape} and output_shape={stated}"
            )
        sizes = dict(
            zip(taken, input_shape[skipped:] if skips_first else input_shape, strict=False)
        )
        for letter, size in zip(named, stated, strict=True):
            if size is not None and sizes.setdefault(letter, size) not in (size, None):
                raise ValueError(f'the axis "{letter}" has {sizes[letter]} inputs, not {size}')
        self.kernel = self._add_named_weight("kernel", [sizes.get(letter) for letter in kernel])
        axes = self.bias_axes or ""
        first = min(map(given.index, axes), default=0)
        shape = [sizes[letter] if letter in axes else 1 for letter in given[first:]]
        self._add_bias(*shape, *[1] * (0 if skips_first else skipped))

    def call(self, inputs: Tensor) -> Tensor:
        return self._activated(ef.einsum(self.equation, inputs, self.kernel))
