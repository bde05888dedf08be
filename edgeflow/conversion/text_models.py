"""A Keras model that takes a text, as a tokenizer and a network that takes its ids."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np

import edgeflow as ef
from edgeflow.conversion.text_tokenizers import tokenizer_json
from edgeflow.core import Function, Tensor, TensorShape, TensorSpec, infer_specs, nest
from edgeflow.keras.engine.text_inputs import Reading, TextStandIn, blank_spec, blank_text
from edgeflow.keras.layers import TextVectorization
from edgeflow.keras.models import Model
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import Arrays
from edgeflow_converter.ir import Program
from edgeflow_converter.pipelines.classification import classification_steps
from edgeflow_converter.pipelines.text import TextSteps
from edgeflow_runtime import Model as ModelFile

# For a layer that cuts no text short. A pipeline warns of a text that has more.
_MOST_TOKENS = 2**20


@dataclass(frozen=True)
class TextModel:
    model: Model
    layer: TextVectorization
    steps: TextSteps

    @classmethod
    def of(cls, model: Model) -> TextModel:
        layer = _only_reader(model)
        try:
            tokenizer = tokenizer_json(layer)
        except (ValueError, ConversionError) as error:
            raise ValueError(f'the layer "{layer.name}": {error}') from error
        length = layer.output_sequence_length
        steps = TextSteps(tokenizer, length or _MOST_TOKENS, padded_with=0 if length else None)
        return cls(model, layer, steps)

    def _outputs(self, texts: object) -> dict[str, Tensor]:
        inputs = nest.pack_sequence_as(self.model._exported_inputs(), [texts])
        return self.model._named_outputs(self.model(inputs, training=False))

    def network(self) -> Function:
        (text,) = nest.flatten(self.model._exported_inputs())
        batch, *other_sizes = text.spec().shape

        def on_ids(ids: Tensor) -> dict[str, Tensor]:
            # The modes that count tokens have no id for padding, so their ids are one less.
            own = ef.cast(ids if self.layer.output_mode == "int" else ids - 1, np.int64)
            shape = TensorShape([ids.shape[0], *other_sizes])
            return self._outputs(TextStandIn(shape, lambda _: own))

        spec = TensorSpec([batch, self.layer.output_sequence_length], np.int32, "ids")
        traced: Function = ef.function(on_ids, [spec])
        return traced

    def answer(
        self, network: Program, file: str | os.PathLike[str] | bytes, text: object
    ) -> Arrays:
        """What the pipeline in `file` should give, by the layer itself and not by a tokenizer."""
        (output,) = self._outputs(ef.constant([str(text)])).values()
        stored = ModelFile(file, check_weights=False)
        if stored.answer != "classes":
            return {"values": output.numpy()[0]}
        scores, function = ef.reshape(output, [-1]), classification_steps(network).function
        if function != "none":
            scores = ef.nn.softmax(scores) if function == "softmax" else ef.sigmoid(scores)
        if scores.shape == (1,) and len(stored.labels) == 2:
            scores = ef.concat([1 - scores, scores], 0)
        return {"scores": scores.numpy()}


def _only_reader(model: Model) -> TextVectorization:
    inputs, readings = model._exported_inputs(), list[Reading]()
    first, *others = nest.flatten(inputs)

    def on_blank(blank: Tensor) -> object:
        return model(nest.pack_sequence_as(inputs, [blank_text(blank, readings)]), training=False)

    if not others and first.ndim in (1, 2):
        try:
            infer_specs(on_blank, blank_spec(first.spec().shape))
        except TypeError as error:
            raise ValueError(str(error)) from error
    match readings:
        case [(TextVectorization() as layer, _)]:
            return layer
    raise ValueError(
        "a file takes strings only as one text, which goes to one TextVectorization. "
        "Convert the part of the model that follows its lookups"
    )
