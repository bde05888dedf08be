"""Layers that make one tensor of a list of them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.quirks import Quirk
from edgeflow.keras.engine.symbolic import mask_of
from edgeflow_converter.compose import arrays


@builtin
class _Merge(Layer):
    """A place is valid in the result if it is in any input."""

    @property
    def _intersects_masks(self) -> bool:
        return Quirk.INTERSECTS_MASKS in self._quirks

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        if not isinstance(inputs, list | tuple) or not inputs:
            raise ValueError(f"{type(self).__name__} takes a list of tensors")
        return self._merge(inputs)

    def _merge(self, inputs: Sequence[Any]) -> Tensor:
        raise NotImplementedError

    def compute_mask(self, inputs: Sequence[Tensor], mask: Any = None) -> Tensor | None:
        masks = [each for each in mask or () if each is not None]
        if not masks or (len(masks) < len(inputs) and not self._intersects_masks):
            return None
        return self._joined(masks)

    def _joined(self, masks: Sequence[Any]) -> Tensor:
        return reduce(ef.logical_and if self._intersects_masks else ef.logical_or, masks)


def _aligned(inputs: Sequence[Any]) -> list[Any]:
    """With the batch axes lined up: a tensor of lower rank gets new axes after its first."""
    rank = max(x.ndim for x in inputs)
    return [arrays.expand_dims(x, *range(1, 1 + rank - x.ndim)) if x.ndim else x for x in inputs]


@builtin
class Add(_Merge):
    def _merge(self, inputs: Sequence[Any]) -> Tensor:
        return reduce(operator.add, _aligned(inputs))


@builtin
class Subtract(_Merge):
    def _merge(self, inputs: Sequence[Any]) -> Tensor:
        if len(inputs) != 2:
            raise ValueError(f"Subtract takes two tensors, not {len(inputs)}")
        return operator.sub(*_aligned(inputs))


@builtin
class Multiply(_Merge):
    """A masked place counts as 1, and is 0 in the result where every input masks it."""

    def _merge(self, inputs: Sequence[Any]) -> Tensor:
        masks = [None if self._intersects_masks else mask_of(x) for x in inputs]
        factors = [_where_valid(mask, x, 1.0) for x, mask in zip(inputs, masks, strict=True)]
        product = reduce(operator.mul, _aligned(factors))
        return _where_valid(self.compute_mask(inputs, masks), product, 0.0)


@builtin
class Average(_Merge):
    def _merge(self, inputs: Sequence[Any]) -> Tensor:
        return reduce(operator.add, _aligned(inputs)) / len(inputs)


@builtin
class _Extreme(_Merge):
    _of_two: ClassVar[Callable[[Tensor, Tensor], Tensor]]

    def _merge(self, inputs: Sequence[Any]) -> Tensor:
        of_two, (result, *others) = type(self)._of_two, _aligned(inputs)
        if Quirk.SKIPS_MASKED_INPUTS not in self._quirks:
            return reduce(of_two, others, result)
        valid, *masks = (mask_of(x) for x in inputs)
        for x, mask in zip(others, masks, strict=True):
            x = _where_valid(mask, x, result)
            result = of_two(_where_valid(valid, result, x), x)
            valid = None if valid is None or mask is None else valid | mask
        return result


def _where_valid(mask: Tensor | None, x: Tensor, otherwise: Tensor | float) -> Tensor:
    return x if mask is None else ef.where(ef.expand_dims(mask, -1), x, otherwise)


@builtin
class Maximum(_Extreme):
    _of_two = ef.maximum


@builtin
class Minimum(_Extreme):
    _of_two = ef.minimum


@builtin
class Concatenate(_Merge):
    axis: int = -1

    def _merge(self, inputs: Sequence[Any]) -> Tensor:
        if len({x.dtype for x in inputs}) > 1:
            inputs = [ef.cast(x, self.compute_dtype) for x in inputs]
        return ef.concat(inputs, self.axis)

    def compute_mask(self, inputs: Sequence[Tensor], mask: Any = None) -> Tensor | None:
        if mask is None:
            return None
        masks = [
            arrays.full(arrays.sizes(x)[:-1], True, ef.bool) if each is None else each
            for x, each in zip(inputs, mask, strict=True)
        ]
        axis = arrays.axis_of(self.axis, inputs[0].ndim)
        return self._joined(masks) if axis == masks[0].ndim else ef.concat(masks, axis)


@builtin
class Dot(_Merge):
    """For each sample, the product over one axis of each input. `normalize` makes it a cosine."""

    axes: Any
    normalize: bool = False

    def _merge(self, inputs: Sequence[Any]) -> Tensor:
        if len(inputs) != 2:
            raise ValueError(f"Dot takes two tensors, not {len(inputs)}")
        axes = [self.axes] * 2 if isinstance(self.axes, int) else self.axes
        terms, operands = [], []
        for x, axis, letters in zip(inputs, axes, ("cdefghi", "jklmnop"), strict=True):
            if (axis := arrays.axis_of(axis, x.ndim)) == 0:
                raise ValueError("Dot cannot sum over the batch")
            terms.append("b" + letters[: axis - 1] + "z" + letters[axis : x.ndim - 1])
            operands.append(ef.math.l2_normalize(x, axis, 1e-14) if self.normalize else x)
        kept = "".join(term[1:] for term in terms).replace("z", "")
        y = ef.einsum(f"{','.join(terms)}->b{kept}", *operands)
        return y if kept else ef.expand_dims(y, 1)

    def compute_mask(self, inputs: Sequence[Tensor], mask: Any = None) -> Tensor | None:
        return None


def _as_function(kind: type[_Merge]) -> Callable[..., Tensor]:
    def merge(inputs: Sequence[Any], *args: Any, **kwargs: Any) -> Tensor:
        return kind(*args, **kwargs)(inputs)

    merge.__name__ = merge.__qualname__ = kind.__name__.lower()
    return merge


add, subtract, multiply, average = map(_as_function, (Add, Subtract, Multiply, Average))
maximum, minimum, concatenate, dot = map(_as_function, (Maximum, Minimum, Concatenate, Dot))
