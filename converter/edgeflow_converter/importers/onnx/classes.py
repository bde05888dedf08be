"""A classifier's classes, which ONNX keeps as strings and maps, and a .eflow file as its labels.

A class that is a string becomes its index among the labels. The maps that a final ZipMap gives
become rows of scores, in the labels' order.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edgeflow_converter.analysis.onnx_dependencies import needed_nodes, node_name, output_names
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.protos import operator_name

_DOMAIN = "ai.onnx.ml"
_ZIP_MAP = "ai.onnx.ml.ZipMap"
_STRINGS = "classlabels_strings"
# The operators that have classes, and the attribute in which each lists them as integers.
_INTEGERS = {
    "ai.onnx.ml.LinearClassifier": "classlabels_ints",
    "ai.onnx.ml.SVMClassifier": "classlabels_ints",
    "ai.onnx.ml.TreeEnsembleClassifier": "classlabels_int64s",
    _ZIP_MAP: "classlabels_int64s",
}
# These only pick or move the elements of their first input, so indices can stand in for strings.
_MOVING = (
    "ai.onnx.ml.ArrayFeatureExtractor", "Concat", "Flatten", "Gather", "Identity", "Reshape",
    "Squeeze", "Unsqueeze",
)  # fmt: skip


def _texts(strings: Sequence[bytes]) -> list[str]:
    return [string.decode(errors="replace") for string in strings]


def _classes_of(node: NodeProto) -> list[str]:
    for attribute in node.attribute:
        if attribute.name in (_STRINGS, _INTEGERS.get(operator_name(node))):
            return _texts(attribute.strings) or list(map(str, attribute.ints))
    return []


def _string_lists(graph: GraphProto) -> list[list[str]]:
    listed = [
        each.strings for node in graph.node for each in node.attribute if each.name == _STRINGS
    ]
    stored = [tensor.string_data for tensor in graph.initializer]
    return [_texts(strings) for strings in (*listed, *stored) if strings]


def _origin(graph: GraphProto, name: str) -> NodeProto | None:
    """The node that computes a tensor, before any copies and casts."""
    for node in reversed(needed_nodes(graph.node, [name])):
        if name in node.output:
            if node.op_type not in ("Identity", "Cast") or not node.input:
                return node
            name = node.input[0]
    return None


def class_labels(model: ModelProto) -> tuple[str, ...]:
    """The names of the classes that the model's outputs speak of, if it is a classifier."""
    graph = model.graph
    if all(node.domain != _DOMAIN for node in graph.node):
        return ()
    origins = filter(None, (_origin(graph, name) for name in output_names(graph)))
    final = sorted(origins, key=lambda node: operator_name(node) != _ZIP_MAP)
    lists = [*filter(None, map(_classes_of, final)), *_string_lists(graph)]
    return tuple(dict.fromkeys(label for labels in lists for label in labels))


def _require_final_maps(graph: GraphProto, labels: Sequence[str]) -> None:
    maps: set[str] = set()
    for node in needed_nodes(graph.node, output_names(graph)):
        if operator_name(node) == _ZIP_MAP and _classes_of(node) != list(labels):
            raise ConversionError(
                f'the keys of "{node_name(node)}" are not the classes of the whole model. '
                'Export it with options={"zipmap": False}'
            )
        if maps.intersection(node.input) and node.op_type != "Identity":
            raise ConversionError(f'"{node_name(node)}" reads a ZipMap, which must be an output')
        if operator_name(node) == _ZIP_MAP or maps.intersection(node.input):
            maps.update(node.output)


def _index_strings(graph: GraphProto, labels: Sequence[str]) -> None:
    places = {label: place for place, label in enumerate(labels)}

    def indices(strings: Sequence[bytes]) -> list[int]:
        return [places[text] for text in _texts(strings)]

    indexed = set()  # the tensors that were strings
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.STRING:
            array = np.array(indices(tensor.string_data), np.int64).reshape(tuple(tensor.dims))
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
            indexed.add(tensor.name)
    for node in needed_nodes(graph.node, output_names(graph)):
        name, attributes = operator_name(node), {each.name: each for each in node.attribute}
        if name in _INTEGERS and _STRINGS in attributes:
            listed = attributes[_STRINGS]
            listed.CopyFrom(helper.make_attribute(_INTEGERS[name], indices(listed.strings)))
            indexed.update(node.output[:1] if name != _ZIP_MAP else [])
        elif indexed.intersection(node.input):
            if name == "Cast" and "to" in attributes and attributes["to"].i == TensorProto.STRING:
                attributes["to"].i = TensorProto.INT64
            elif name not in _MOVING:
                raise ConversionError(
                    f'"{node_name(node)}" ({node.op_type}) computes on strings, which are '
                    "supported only as the names of classes. Encode them as numbers first"
                )
            indexed.update(node.output)
    for port in graph.output:
        if port.name in indexed:
            port.type.tensor_type.elem_type = TensorProto.INT64


def with_numbered_classes(model: ModelProto, labels: Sequence[str]) -> ModelProto:
    """The model, or a copy of it in which each string is its index in `labels`."""
    if not labels:
        return model
    _require_final_maps(model.graph, labels)
    if not _string_lists(model.graph):
        return model
    copy = ModelProto()
    copy.CopyFrom(model)
    _index_strings(copy.graph, labels)
    return copy
