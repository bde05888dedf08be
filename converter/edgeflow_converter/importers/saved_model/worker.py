"""A program that holds a SavedModel in TensorFlow: `worker.py FOLDER`. See `importers.worker`.

Its first answer is TensorFlow's version, once the model is found safe to load. A request is the
name of a method of `_SavedModel`, followed by its arguments.
"""

from __future__ import annotations

import pickle
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import Arrays, first_line
from edgeflow_converter.importers.saved_model.hazards import hazards
from edgeflow_converter.importers.saved_model.importer import Signature
from edgeflow_converter.importers.worker import replier

if TYPE_CHECKING:
    from tensorflow import Operation
    from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
    from tensorflow.types.experimental import ConcreteFunction

_DEFAULT_SIGNATURE = "serving_default"
_INITIALIZERS = ("__saved_model_init_op", "__saved_model_train_op")


def _served_graph(folder: str) -> MetaGraphDef:
    """The model's only graph, or else the one that is tagged for serving."""
    from google.protobuf.message import DecodeError
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    try:
        graphs = SavedModel.FromString(Path(folder, "saved_model.pb").read_bytes()).meta_graphs
    except DecodeError:
        graphs = []
    if not graphs:
        raise ConversionError("its saved_model.pb is damaged or cut short")
    served = [graph for graph in graphs if set(graph.meta_info_def.tags) == {"serve"}]
    if len(graphs) > 1 and len(served) != 1:
        raise ConversionError('it has several graphs, and not just one with the tag "serve" alone')
    return (served or graphs)[0]


def _require_harmless(graph: MetaGraphDef) -> None:
    if found := hazards(graph):
        lines = [
            "  " + one_line(f'{operation}, as in "{node}", {hazard}')
            for operation, (node, hazard) in found.items()
        ]
        advice = "Save a model that only computes on tensors, and do the rest outside it."
        raise ConversionError("\n".join(["it was not loaded, because", *lines, advice]))


def _in_natural_order(names: list[str]) -> list[str]:
    """output_2 comes before output_10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))


def _calls(function: ConcreteFunction) -> list[Operation]:
    return [x for x in function.graph.get_operations() if x.type.endswith("PartitionedCall")]


def _input_names(function: ConcreteFunction) -> list[str]:
    """A signature sorts its inputs by name, but passes them on in the order of the source."""
    names = sorted(function.structured_input_signature[1])
    by_tensor = {tensor.name: name for tensor, name in zip(function.inputs, names, strict=False)}
    passed = [by_tensor.get(tensor.name) for call in _calls(function)[:1] for tensor in call.inputs]
    return list(dict.fromkeys([*filter(None, passed), *_in_natural_order(names)]))


class _SavedModel:
    def __init__(self, folder: str) -> None:
        self._folder, self._graph = folder, _served_graph(folder)
        self._tags = list(self._graph.meta_info_def.tags)
        names = sorted(set(self._graph.signature_def) - set(_INITIALIZERS))
        self._names = sorted(names, key=lambda name: name != _DEFAULT_SIGNATURE)
        if not names:
            raise ConversionError(
                "it has no signature. Save it with tf.saved_model.save(model, folder, signatures)"
            )
        _require_harmless(self._graph)
        self._require_plain_tensors()
        self.reset()

    def _require_plain_tensors(self) -> None:
        import tensorflow as tf

        for signature in map(self._graph.signature_def.get, self._names):
            for name, port in (*signature.inputs.items(), *signature.outputs.items()):
                if not port.name or port.dtype == tf.string.as_datatype_enum:
                    raise ConversionError(f'"{one_line(name)}" is not a dense tensor of numbers')

    def reset(self) -> None:
        import tensorflow as tf

        self._loaded = tf.saved_model.load(self._folder, self._tags)

    def run(self, signature: str, feeds: Arrays) -> Arrays:
        import tensorflow as tf

        tensors = {name: tf.constant(array) for name, array in feeds.items()}
        results = self._loaded.signatures[signature](**tensors)
        return {name: np.asarray(y) for name, y in results.items()}

    def lower(self) -> tuple[bytes, dict[str, Signature]]:
        """The model as TFLite, and what that does not keep of each signature."""
        # The public `from_saved_model` keeps only one signature of a model that Keras exported.
        from tensorflow.lite.python.lite import TFLiteSavedModelConverterV2

        converter = TFLiteSavedModelConverterV2(self._folder, self._tags, self._names, self._loaded)
        # What TFLite lacks keeps TensorFlow's name, for the importer to handle or to report.
        converter.allow_custom_ops = True
        # TFLite's own lowering of lists needs a fixed batch, which recurrent layers do not have.
        converter._experimental_lower_tensor_list_ops = False
        converter.legalize_custom_tensor_list_ops = True
        return converter.convert(), {name: self._described(name) for name in self._names}

    def _described(self, name: str) -> Signature:
        definition, function = self._graph.signature_def[name], self._loaded.signatures[name]
        return Signature(
            _input_names(function),
            _in_natural_order(list(definition.outputs)),
            [key for key, port in definition.inputs.items() if port.tensor_shape.unknown_rank],
            next((call.get_attr("f").name for call in _calls(function)), name),
        )


def _quoted(error: Exception) -> str:
    """TensorFlow's converter puts a long location before the cause, and a stack after it."""
    message = re.sub(r"^.*error: loc\(.*\): ", "", str(error).strip())
    return f"TensorFlow says: {one_line(first_line(Exception(message or repr(error))))}"


def main(folder: str) -> None:
    reply = replier()

    def refuse(error: Exception) -> None:
        reply(False, str(error) if isinstance(error, ConversionError) else _quoted(error))

    try:
        import tensorflow as tf

        model = _SavedModel(folder)
    except Exception as error:  # TensorFlow's errors have no common class
        return refuse(error)
    reply(True, tf.__version__)
    while True:  # until the caller ends this process, or its own end closes the pipe
        method, *arguments = pickle.load(sys.stdin.buffer)
        try:
            reply(True, getattr(model, method)(*arguments))
        except Exception as error:
            refuse(error)


if __name__ == "__main__":
    main(*sys.argv[1:])
