"""The arguments of a layer's `call` that are filled in for it: `training`, and the masks."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from edgeflow.core import Tensor, nest
from edgeflow.core.types import Structure
from edgeflow.keras.engine.symbolic import mask_of


class Caller(NamedTuple):
    path: str
    training: Any


@dataclass(frozen=True)
class DefaultTraining:
    """As the `training` of a call: what holds unless the model's caller says otherwise."""

    value: bool


current_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


@functools.cache
def parameter_names(method: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(method).parameters)[1:]


def training_of(given: object, caller: Caller) -> object:
    if isinstance(given, DefaultTraining):
        return given.value if caller.training is None else caller.training
    return caller.training if given is None else given


def pass_masks(
    inputs: Any, given: Mapping[str, Any], names: Sequence[str], kwargs: dict[str, Any]
) -> Structure[Tensor | None]:
    """Adds the masks that `call` takes to `kwargs`. `mask=False` keeps the inputs' from it."""

    def attached(structure: object) -> Structure[Tensor | None]:
        masks = nest.map_structure(mask_of, structure)
        return masks if any(m is not None for m in nest.flatten(masks)) else None

    mask = kwargs.pop("mask", given.get("mask"))
    ignored = mask is False
    if ignored or all(m is None for m in nest.flatten(mask)):
        mask = attached(inputs)
    if "mask" in names:
        kwargs["mask"] = None if ignored else mask
    for name in names:
        owner = name.removesuffix("_mask")
        if owner != name and owner in given and given.get(name) is None:
            kwargs[name] = attached(given[owner])
    return mask
