"""Parsing a TFLite file in full, so that damage shows here and not midway through an import."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from mmap import mmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flatbuffers.number_types import Int32Flags

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite.model import (
    ABSENT,
    Model,
    Operator,
    Signature,
    Subgraph,
    Tensor,
)
from edgeflow_converter.importers.tflite.options import builtin_options, custom_options
from edgeflow_converter.importers.tflite.schema import (
    MALFORMED,
    Fields,
    Table,
    classes,
    names_in,
    reading,
    slot_of,
    text,
)
from edgeflow_converter.importers.tflite.storage import Storage, span
from edgeflow_converter.importers.tflite.tensors import read_tensors
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array

_IDENTIFIER = b"TFL3"
_SCHEMA_VERSION = 3
_BUILTIN_CODE_FIELD = 3
_MOST_NESTED_SUBGRAPHS = 32
# These describe the model to people and tools.
_IGNORED_MODEL_FIELDS = ("description", "metadata", "metadata_buffer")
_IGNORED_SUBGRAPH_FIELDS = ("name", "debug_metadata_index")
_IGNORED_OPERATOR_FIELDS = (
    "debug_metadata_index",
    "mutating_variable_inputs",  # the tensors say which of them are variables
    "intermediates",  # the scales of an integer LSTM's gates, which are computed in float here
)


class _Code(NamedTuple):
    name: str
    version: int
    is_custom: bool


def _operator_code(table: Table) -> _Code:
    """A writer may fill in either of the two numbers, so the larger counts, as in LiteRT."""
    # The `tflite` package's accessor gives the deprecated number in place of this one.
    current = table._tab.GetSlot(slot_of(_BUILTIN_CODE_FIELD), 0, Int32Flags)
    with reading(table, "an operator's code", ignoring=["builtin_code"]) as fields:
        number = max(current, fields["deprecated_builtin_code"])
        custom_name, version = text(fields["custom_code"]), fields["version"]
    name = names_in(classes.BuiltinOperator).get(number, f"builtin operator {number}")
    if name != "CUSTOM":
        return _Code(name, version, is_custom=False)
    # A custom operator that is named like a builtin one need not compute the same.
    is_ambiguous = hasattr(classes.BuiltinOperator, custom_name)
    return _Code(f"custom {custom_name}" if is_ambiguous else custom_name, version, is_custom=True)


def _indices(vector: Array, tensors: Sequence[Tensor], least: int = 0) -> tuple[int, ...]:
    indices = tuple(vector.tolist())
    if not all(least <= index < len(tensors) for index in indices):
        raise ValueError("it refers to a tensor that it does not have")
    return indices


def _unused_name(choices: Iterable[str], taken: Collection[str]) -> str:
    """The first of `choices` that is free, else the last one with a number."""
    *_, last = names = [name for name in choices if name]
    numbered = (f"{last}_{number}" for number in range(1, len(taken) + 2))
    return next(name for group in (names, numbered) for name in group if name not in taken)


def _custom_bytes(operator: Fields, file: Array) -> bytes:
    offset, size = operator["large_custom_options_offset"], operator["large_custom_options_size"]
    inline = operator["custom_options"]
    return bytes(span(file, offset, size) if offset > 1 else inline)


def _operator(
    table: Table, tensors: Sequence[Tensor], codes: Sequence[_Code], file: Array, layers: set[str]
) -> Operator:
    """Its fields that are set and not read join its chosen options, to be refused with those."""
    fields = Fields(table)
    code = codes[fields["opcode_index"]]
    inputs = _indices(fields["inputs"], tensors, ABSENT)
    outputs = _indices(fields["outputs"], tensors)
    if code.is_custom:
        options = custom_options(code.name, _custom_bytes(fields, file))
    else:
        options = builtin_options(
            fields.union("builtin_options", classes.BuiltinOptions)
            or fields.union("builtin_options2", classes.BuiltinOptions2)
        )
    chosen = options.chosen | fields.unread.difference(_IGNORED_OPERATOR_FIELDS)
    # A fused operator's result is named after all that it was made from, joined by ";".
    result = (tensors[outputs[0]].name if outputs else "") or code.name.lower() or "operator"
    layer = _unused_name([result.split(";")[0], result], layers)
    layers.add(layer)
    return Operator(code.name, code.version, layer, inputs, outputs, options.values, chosen)


def _subgraph(
    table: Table, index: int, codes: Sequence[_Code], storage: Storage, layers: set[str]
) -> Subgraph:
    with reading(table, f"subgraph {index}", ignoring=_IGNORED_SUBGRAPH_FIELDS) as fields:
        tensors = read_tensors(fields["tensors"], storage)
        inputs, outputs = _indices(fields["inputs"], tensors), _indices(fields["outputs"], tensors)
        operators = tuple(
            _operator(each, tensors, codes, storage.file, layers) for each in fields["operators"]
        )
    return Subgraph(index, tensors, inputs, outputs, operators)


def _ports(
    subgraph: Subgraph, indices: tuple[int, ...], maps: Iterable[Table], fallback: str
) -> dict[str, int]:
    """The signature's names where it has them, else the tensors' own."""
    named = []
    for table in maps:
        with reading(table, "a signature") as fields:
            named.append((text(fields["name"]), fields["tensor_index"]))
    if any(index not in indices for _, index in named):
        raise ValueError("a signature names a tensor that is no input or output of its subgraph")
    ports: dict[str, int] = {}
    for index in dict.fromkeys(indices):
        own = [subgraph.tensors[index].name] * indices.count(index)
        for name in [name for name, i in named if i == index] or own:
            ports[_unused_name([name or fallback], ports)] = index
    return ports


def _signature(
    name: str, subgraph: Subgraph, inputs: Iterable[Table] = (), outputs: Iterable[Table] = ()
) -> Signature:
    return Signature(
        name or DEFAULT_SIGNATURE,
        subgraph,
        _ports(subgraph, subgraph.inputs, inputs, "input"),
        _ports(subgraph, subgraph.outputs, outputs, "output"),
    )


def _signatures(tables: Iterable[Table], subgraphs: Sequence[Subgraph]) -> tuple[Signature, ...]:
    signatures = []
    for table in tables:
        with reading(table, "a signature") as fields:
            name, subgraph = text(fields["signature_key"]), subgraphs[fields["subgraph_index"]]
            signatures.append(_signature(name, subgraph, fields["inputs"], fields["outputs"]))
    # LiteRT's plain `invoke` runs the first subgraph, so that one is the default here too.
    signatures.sort(key=lambda each: each.subgraph.index != 0)
    return tuple(signatures or [_signature(DEFAULT_SIGNATURE, subgraphs[0])])


def _require_shallow_calls(subgraphs: tuple[Subgraph, ...]) -> None:
    level = set(range(len(subgraphs)))
    for _ in range(_MOST_NESTED_SUBGRAPHS):
        level = {i for each in level for op in subgraphs[each].operators for i in op.callees}
        if not all(0 <= index < len(subgraphs) for index in level):
            raise ValueError("it refers to a subgraph that it does not have")
    if level:
        raise ValueError(
            f"its subgraphs call themselves or nest over {_MOST_NESTED_SUBGRAPHS} deep"
        )


def _model(content: bytes | mmap, path: Path | None) -> Model:
    root = classes.Model.GetRootAs(content)
    with reading(root, "the model", ignoring=_IGNORED_MODEL_FIELDS) as fields:
        version, storage = (
            fields["version"],
            Storage(fields, np.frombuffer(content, np.uint8), path),
        )
        codes = [_operator_code(table) for table in fields["operator_codes"]]
        subgraph_tables, signature_tables = fields["subgraphs"], fields["signature_defs"]
    if version != _SCHEMA_VERSION:
        raise ConversionError(f"it has version {version} of the format, not {_SCHEMA_VERSION}")
    layers: set[str] = set()
    subgraphs = tuple(
        _subgraph(table, index, codes, storage, layers)
        for index, table in enumerate(subgraph_tables)
    )
    _require_shallow_calls(subgraphs)
    return Model(subgraphs, _signatures(signature_tables, subgraphs))


def read_model(content: bytes | mmap, path: Path | None = None) -> Model:
    """The weights stay views of `content`. Those in other files are looked for beside `path`."""
    if bytes(content[4:8]) != _IDENTIFIER:
        raise ConversionError("it is not a TFLite file")
    try:
        return _model(content, path)
    except MALFORMED as error:
        cause = f" ({error})" if type(error) is ValueError else ""
        raise ConversionError(
            f"the file is cut or damaged{cause}. Fetch or export it again"
        ) from None
