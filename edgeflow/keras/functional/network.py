"""The wiring of a functional model: the calls between its inputs and its outputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor, nest
from edgeflow.core.shapes import STRING
from edgeflow.core.types import Structure
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.symbolic import (
    Call,
    KerasTensor,
    attach_mask,
    mask_of,
    placeholders_in,
    substituted,
)
from edgeflow.keras.engine.text_inputs import TextStandIn
from edgeflow.keras.layers.inputs import InputLayer


def named_leaves(structure: Any, stem: str) -> dict[str, Any]:
    """In the order in which they are written, by their keys, their own names, or their places."""
    if isinstance(structure, Mapping):
        return {
            name: leaf
            for key, item in structure.items()
            for name, leaf in (
                named_leaves(item, key) if nest.is_nested(item) else {key: item}
            ).items()
        }
    leaves = nest.flatten(structure)
    own = [leaf.name if isinstance(leaf, KerasTensor) else None for leaf in leaves]
    names = [name or stem for name in own]
    counts = Counter(names)
    return {
        name if counts[name] == 1 else f"{name}_{names[:i].count(name)}": leaf
        for i, (name, leaf) in enumerate(zip(names, leaves, strict=True))
    }


class Network:
    def __init__(self, inputs: Any, outputs: Any) -> None:
        for kind, structure in ("inputs", inputs), ("outputs", outputs):
            leaves = nest.flatten(structure)
            if not leaves or not all(isinstance(x, KerasTensor) and x.call for x in leaves):
                raise ValueError(
                    f"a model's {kind} come from keras.Input and layers, not {structure}"
                )
        if isinstance(outputs, list | tuple) and len(outputs) == 1:
            (outputs,) = outputs
        self.inputs, self.outputs = nest.map_structure(lambda x: x, (inputs, outputs))
        self.named_inputs: dict[str, KerasTensor] = named_leaves(inputs, "input")
        self.named_outputs: dict[str, KerasTensor] = named_leaves(outputs, "output")
        self.calls, self.layers = self._ordered()
        self.run_in_order(self.calls)
        if repeated := [name for name, n in Counter(x.name for x in self.layers).items() if n > 1]:
            raise ValueError(f"the names of a model's layers must differ: {', '.join(repeated)}")

    def run_in_order(self, calls: list[Call[Layer]]) -> None:
        self._schedule = calls
        self._last_uses = {x: call for call in calls for x in call.inputs}
        for output in self.named_outputs.values():
            self._last_uses.pop(output, None)

    @property
    def keras_order(self) -> list[Call[Layer]]:
        """The calls in the order in which Keras runs them."""
        depths, own = _depths(self.calls), set(self.calls)
        return sorted((call for call in depths if call in own), key=lambda call: -depths[call])

    def __getstate__(self) -> dict[str, Any]:
        # With the calls first, a copy goes from the inputs on, without deep recursion.
        return {"calls": self.calls, **vars(self)}

    def _ordered(self) -> tuple[list[Call[Layer]], list[Layer]]:
        """The calls in an order of execution, and the layers in the order that Keras has them.

        That is by falling distance from the outputs, then as a walk from the outputs meets them.
        """
        given = set(placeholders_in(self.inputs))
        met: dict[Layer, None] = {}
        calls: dict[Call[Layer], None] = {}
        pending = [(x, False) for x in reversed(placeholders_in(self.outputs))]
        while pending:
            tensor, is_ready = pending.pop()
            call = tensor.call
            assert call is not None
            if is_ready:
                calls[call] = None
            elif tensor in given:
                if isinstance(call.layer, InputLayer):
                    met[call.layer] = None
            elif isinstance(call.layer, InputLayer):
                raise ValueError(f'the outputs need the input "{tensor.name}", which is not given')
            elif call not in calls:
                met[call.layer] = None
                pending += [(tensor, True), *((x, False) for x in reversed(call.inputs))]
        depths = _depths(list(calls))
        unused = (x.call.layer for x in placeholders_in(self.inputs) if x.call)
        layers = [*(x for x in unused if isinstance(x, InputLayer) and x not in met), *met]
        return list(calls), sorted(layers, key=lambda layer: -depths.get(layer, 0))

    def arranged(self, inputs: Any) -> Structure[Tensor]:
        """What a caller gave, in the structure, types and ranks of the inputs, or an error."""
        wanted = self.named_inputs
        if isinstance(inputs, Mapping):
            inputs = named_leaves(inputs, "input")
            if missing := [name for name in wanted if name not in inputs]:
                raise ValueError(f"the input {', '.join(missing)} is not among {list(inputs)}")
            by_placeholder = {placeholder: inputs[name] for name, placeholder in wanted.items()}
        else:
            leaves = nest.flatten(inputs)
            if len(leaves) != len(wanted):
                raise ValueError(f"the model takes {len(wanted)} inputs, not {len(leaves)}")
            by_placeholder = dict(zip(placeholders_in(self.inputs), leaves, strict=True))
        fitted = {x: _fitted(name, x, by_placeholder[x]) for name, x in wanted.items()}
        return substituted(self.inputs, fitted)

    def run(self, inputs: Any) -> Structure[Tensor]:
        values = dict(zip(nest.flatten(self.inputs), nest.flatten(inputs), strict=True))
        for call in self._schedule:
            args, kwargs = substituted((call.args, call.kwargs), values)
            results = nest.flatten(call.layer(*args, **kwargs))
            for output, result in zip(nest.flatten(call.outputs), results, strict=True):
                values.setdefault(output, result)
            for used in call.inputs:
                if self._last_uses.get(used) is call:
                    values.pop(used, None)
        return substituted(self.outputs, values)


def _depths(calls: list[Call[Layer]]) -> dict[Any, int]:
    """The distance of each call and of each layer from the outputs, as Keras counts it."""
    depths: dict[Any, int] = {}
    for call in reversed(calls):
        depth = depths[call] = max(depths.get(call, 0), depths.get(call.layer, 0))
        depths[call.layer] = depth
        for source in (x.call for x in call.inputs if x.call):
            depends = source.layer if isinstance(source.layer, InputLayer) else source
            depths[depends] = max(depths.get(depends, 0), depth + 1)
    return depths


def _fitted(name: str, placeholder: KerasTensor, value: Any) -> Tensor:
    x = value if ef.is_tensor(value) or isinstance(value, TextStandIn) else ef.constant(value)
    if (x.dtype == STRING) != (placeholder.dtype == STRING):
        wanted = (
            "numbers: encode the strings first" if x.dtype == STRING else "strings, not numbers"
        )
        raise ValueError(f'the input "{name}" takes {wanted}')
    if x.ndim == placeholder.ndim + 1 and x.shape[-1] == 1:
        x = replace(x, shape=x.shape[:-1]) if isinstance(x, TextStandIn) else ef.squeeze(x, -1)
    elif x.ndim == placeholder.ndim - 1 and placeholder.shape[-1] == 1:
        column = ef.TensorShape([*x.shape, 1])
        x = replace(x, shape=column) if isinstance(x, TextStandIn) else ef.expand_dims(x, -1)
    if x.ndim != placeholder.ndim or not placeholder.shape[1:].is_compatible_with(x.shape[1:]):
        raise ValueError(
            f'the input "{name}" takes the shape {tuple(placeholder.shape)}, '
            f"not {tuple(ef.TensorShape(value.shape).as_list())}"
        )
    if x.dtype == STRING:
        return x
    x = ef.cast(x, placeholder.dtype)
    if x is not value and mask_of(value) is not None:
        attach_mask(x, mask_of(value))
    return x
