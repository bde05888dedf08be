"""Layers that apply another layer along time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor, nest
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.keras.engine.configuration import builtin, resolve, serialize
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.quirks import Quirk
from edgeflow.keras.engine.symbolic import attach_mask, mask_of
from edgeflow_converter.compose import arrays

_MERGES = {
    "concat": lambda a, b: ef.concat([a, b], -1),
    "sum": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "ave": lambda a, b: (a + b) / 2,
}


def _copy(layer: Any, prefix: str, **changes: Any) -> Any:
    config = serialize(layer.get_config()) | {"name": f"{prefix}_{layer.name}", **changes}
    # Objects of the user's pass as they are, as only `custom_objects` could find them again.
    plain = {
        k: v for k, v in layer.get_config().items() if callable(v) and not isinstance(v, Layer)
    }
    if isinstance(cell := getattr(layer, "cell", None), Layer) and "cell" in config:
        plain["cell"] = type(cell).from_config(cell.get_config())
    return type(layer).from_config(config | plain)


@also_in_keras_order(
    "layer merge_mode weights backward_layer",
    weights=list | tuple | None,
    backward_layer=Layer | Mapping | None,
)
@builtin
class Bidirectional(Layer):
    """A recurrent layer forwards, and a copy of it backwards. Masked steps give 0."""

    layer: Any
    merge_mode: str | None = "concat"
    backward_layer: Any = None

    def __post_init__(self) -> None:
        if self.merge_mode not in (*_MERGES, None):
            raise ValueError(
                f"merge_mode is None or one of {list(_MERGES)}, not {self.merge_mode!r}"
            )
        given = vars(self)
        layer, backward = (resolve(Layer.family, given.pop(k)) for k in ("layer", "backward_layer"))
        if not hasattr(layer, "go_backwards"):
            raise TypeError(f"Bidirectional takes a recurrent layer, not {layer}")
        super().__post_init__()
        stored = layer.name.startswith("forward_")
        self.forward_layer = layer if stored else _copy(layer, "forward")
        self.backward_layer = backward or _copy(
            layer, "backward", go_backwards=not layer.go_backwards
        )
        if layer.go_backwards == self.backward_layer.go_backwards:
            raise ValueError("one of the two layers must have go_backwards=True, and the other not")
        for each in self.forward_layer, self.backward_layer:
            if (each.return_sequences, each.return_state) != (
                layer.return_sequences,
                layer.return_state,
            ):
                raise ValueError("the two layers must agree on return_sequences and return_state")
            each.zero_output_for_mask = each.return_sequences
            each.trainable = each.trainable and self.trainable

    def call(
        self,
        sequences: Any,
        initial_state: Any = None,
        mask: Any = None,
        training: bool | None = None,
    ) -> Tensor | tuple[Tensor, ...]:
        if isinstance(sequences, list | tuple):  # as Keras 2 stores a call with states
            sequences, *initial_state = sequences
        half = len(initial_state or ()) // 2
        states = (initial_state[:half], initial_state[half:]) if half else (None, None)
        mask = nest.flatten(mask)[0]
        (forward, *forward_states), (backward, *backward_states) = (
            nest.flatten(
                layer(sequences, initial_state=state, mask=False if mask is None else mask)
            )
            for layer, state in zip((self.forward_layer, self.backward_layer), states, strict=True)
        )
        if self.forward_layer.return_sequences:
            backward = arrays.flip(backward, 1)
        outputs = (
            [_MERGES[self.merge_mode](forward, backward)]
            if self.merge_mode
            else [forward, backward]
        )
        outputs += forward_states + backward_states
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def compute_mask(self, inputs: Tensor, mask: Any = None) -> list[Tensor | None]:
        return [self.forward_layer.compute_mask(inputs, mask)] * (1 if self.merge_mode else 2)

    def reset_state(self) -> None:
        self.forward_layer.reset_state()
        self.backward_layer.reset_state()

    reset_states = reset_state

    def __getattr__(self, name: str) -> Layer:
        if name == "layer":
            return self.forward_layer
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


@builtin
class TimeDistributed(Layer):
    """A layer on every step of [batch, time, ...], with the steps as more rows of the batch."""

    layer: Any

    supports_masking = True

    def __post_init__(self) -> None:
        self.layer = resolve(Layer.family, self.layer)
        super().__post_init__()

    def call(
        self, inputs: Tensor, training: bool | None = None, mask: Tensor | None = None
    ) -> Tensor:
        if inputs.ndim < 3:
            raise ValueError(f"TimeDistributed takes [batch, time, ...], not {list(inputs.shape)}")
        batch, time, *rest = arrays.sizes(inputs)
        rows = arrays.reshape(inputs, [batch * time, *rest])
        if mask is not None and mask.ndim > 2:  # each step is a sequence with a mask of its own
            attach_mask(rows, arrays.reshape(mask, [batch * time, *arrays.sizes(mask)[2:]]))
        y = self.layer(rows)
        outputs = arrays.reshape(y, [batch, time, *arrays.sizes(y)[1:]])
        if Quirk.PASSES_INNER_MASK in self._quirks and (inner := mask_of(y)) is not None:
            attach_mask(outputs, arrays.reshape(inner, [batch, time, *arrays.sizes(inner)[1:]]))
        elif self.supports_masking and mask is not None and mask.ndim >= outputs.ndim:
            # The layer has summed each step up, which is valid if any of its parts was.
            attach_mask(outputs, ef.reduce_any(mask, list(range(2, mask.ndim))))
        return outputs
