"""A pretrained model's network, exported with a free batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.pretrained.loading import quietly
from edgeflow_converter.importers.pretrained.reading import Reading
from edgeflow_converter.importers.torch.sources import ModuleCall, import_torch, torch_engine
from edgeflow_converter.ir.ports import InputShapes

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# Runs a model on its inputs, and gives its results by name.
Call: TypeAlias = Callable[[dict[str, "Tensor"]], Mapping[str, object]]

_BATCH = "batch"


@dataclass(frozen=True)
class Input:
    """An example of an input. `shape` is without the batch, which is axis 0 for `free`."""

    dtype: type[np.generic]
    shape: tuple[int, ...]
    # The name of each further axis that takes any size.
    free: Mapping[int, str] = field(default_factory=dict)
    fill: int = 0

    @property
    def port_shape(self) -> list[int | str]:
        return [_BATCH, *(self.free.get(axis, x) for axis, x in enumerate(self.shape, 1))]


def _shapes(inputs: Mapping[str, Input], given: InputShapes) -> dict[str, list[int | str]]:
    """The user may fix or rename the free sizes. Inputs that share a size follow."""
    chosen: dict[int | str, int | str] = {}
    for name, shape in given.items():
        if name not in inputs:
            listed = ", ".join(f'"{each}"' for each in inputs)
            raise ConversionError(f'the model has no input "{name}"; it has {listed}')
        own = inputs[name].port_shape
        clash = ConversionError(f'the input "{name}" has the shape {own}, not {list(shape)}')
        if len(shape) != len(own):
            raise clash
        for size, wanted in zip(own, shape, strict=True):
            if wanted is None or wanted == -1:
                continue
            if (size if isinstance(size, int) else chosen.setdefault(size, wanted)) != wanted:
                raise clash
    return {name: [chosen.get(size, size) for size in x.port_shape] for name, x in inputs.items()}


def _giving_tensors(
    model: Module, call: Call, inputs: Iterable[str], outputs: Sequence[str] | None
) -> Module:
    import torch

    class Network(torch.nn.Module):
        def forward(self, **given: Tensor) -> dict[str, Tensor]:
            results = call(given)
            named = {name: results.get(name) for name in outputs or results}
            return {name: y for name, y in named.items() if isinstance(y, torch.Tensor)}

    # torch.export matches free sizes to parameters by their names.
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in ("self", *inputs)]
    Network.forward.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    # It shares the model's parts instead of containing the model, so layers keep their own names.
    network = Network()
    network._modules, network._parameters = model._modules, model._parameters
    network._buffers = model._buffers
    network._non_persistent_buffers_set = model._non_persistent_buffers_set
    return network.eval()


def import_network(
    model: Module,
    inputs: Mapping[str, Input],
    outputs: Sequence[str] | None,
    input_shapes: InputShapes | None = None,
    call: Call | None = None,
) -> Reading:
    """With those of `outputs` that the model gives, or with all its tensors if that is None.

    Unless there is a `call`, the model takes its inputs as keyword arguments.
    """
    call = call or (lambda given: model(**given, return_dict=True))
    network = _giving_tensors(model, call, inputs, outputs)
    example = {name: np.full((1, *x.shape), x.fill, x.dtype) for name, x in inputs.items()}
    source, shapes = ModuleCall(network, example), _shapes(inputs, input_shapes or {})
    try:
        return _imported(source, shapes)
    except ConversionError:
        if any(shape[0] == _BATCH for shape in shapes.values()):
            with suppress(ConversionError):
                reading = _imported(source, {name: [1, *x[1:]] for name, x in shapes.items()})
                return reading.with_note("it does not export with a free batch, so its batch is 1")
        raise


def _imported(source: ModuleCall, shapes: InputShapes) -> Reading:
    try:
        with quietly():
            program = import_torch(source, shapes)
    except ConversionError as error:
        # Its cause has the same words, without the name of the class that wraps the model.
        raise ConversionError(str(error.__cause__ or error)) from error
    return Reading(program, lambda: torch_engine(source, program))
