"""A traced step on batches that hold strings, which become ids before each run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from edgeflow.core import Tensor, TensorSpec, infer_specs, nest
from edgeflow.core.shapes import STRING
from edgeflow.core.strings import StringTensor
from edgeflow.core.types import Structure
from edgeflow.keras.engine.text_inputs import Reading, TextStandIn, at_rank, blank_spec, blank_text
from edgeflow_converter.ir import Array


class TextBatches:
    """For batches like `example`. One trace of `step` finds the layers that read its strings."""

    def __init__(self, step: Callable[[object], object], example: Structure[Array]) -> None:
        self._step = step
        leaves = nest.flatten(example)
        # By the place of a string array among a batch's arrays.
        self._readings: dict[int, list[Reading]] = {
            place: [] for place, x in enumerate(leaves) if x is not None and x.dtype == STRING
        }

        def spec(x: Array | None) -> TensorSpec | None:
            if x is None:
                return None
            return blank_spec(x.shape) if x.dtype == STRING else TensorSpec(x.shape, x.dtype)

        def on_blanks(batch: Structure[Tensor]) -> object:
            given = nest.flatten(batch)
            for place, readings in self._readings.items():
                given[place] = blank_text(given[place], readings)
            return step(nest.pack_sequence_as(batch, given))

        infer_specs(on_blanks, nest.map_structure(spec, example))

    def encoded(self, batch: Structure[Array]) -> tuple[Structure[Array], list[list[Array]]]:
        """The batch with zeros for its strings, and the ids that each layer makes of those."""
        leaves, ids = nest.flatten(batch), []
        for place, readings in self._readings.items():
            texts = leaves[place]
            leaves[place] = np.zeros(texts.shape, np.int32)
            ids.append(
                [
                    layer._ids(StringTensor(texts.reshape(at_rank(texts.shape, rank))))
                    for layer, rank in readings
                ]
            )
        return nest.pack_sequence_as(batch, leaves), ids

    def step(self, encoded: tuple[Structure[Tensor], Sequence[Sequence[Tensor]]]) -> object:
        batch, ids = encoded
        leaves = nest.flatten(batch)
        for (place, readings), made in zip(self._readings.items(), ids, strict=True):
            by_reading = dict(zip(readings, made, strict=True))
            leaves[place] = TextStandIn(leaves[place].shape, by_reading.__getitem__)
        return self._step(nest.pack_sequence_as(batch, leaves))
