"""Writes operators.md from the importers' tables: python docs/list_operators.py"""

import textwrap
from collections.abc import Iterable
from pathlib import Path

from edgeflow_converter.importers import onnx, tflite
from edgeflow_converter.importers.onnx.protos import standard_schema
from edgeflow_converter.importers.onnx.registry import NEWEST_OPSET, OLDEST_OPSET
from edgeflow_converter.importers.tflite.schema import classes
from edgeflow_converter.importers.torch import operators  # noqa: F401
from edgeflow_converter.importers.torch.handlers import HANDLERS

PAGE = """# Operators

What `edgeflow convert` reads. `python docs/list_operators.py` writes this page from the importers.
[Converting](converting.md#limits) lists the limits on types, ranks and attributes. A model with
anything else is refused at conversion, in one message that names every such operator. You can then
[define the operator yourself](other-sources.md#an-operator-of-your-own).

## ONNX

Opsets {oldest} to {newest}, each version of an operator with its own meaning. A model's own
functions are expanded. An attribute or optional input is honoured, or the model is refused by its
name. A test holds each operator's attributes, defaults and inputs to its schemas at every opset.

{}

Not supported:

{}

Beyond the standard, these operators that ONNX Runtime's tools and tf2onnx write are read, and so
are those of [scikit-learn's exports](other-sources.md#scikit-learn) that work on numbers.
Where a schema leaves a case open, they compute what ONNX Runtime computes on a CPU.

{}

## TFLite

{}

Custom operators, and those of TensorFlow that a [SavedModel](other-sources.md#savedmodel) may use
besides the ones that TFLite has:

{}

Not supported: TensorFlow's own ("Flex") operators, the other `STABLEHLO_*` ones, and

{}

## PyTorch

These operators of ATen are read as they are, and so is every operator that PyTorch decomposes into
them. They cover the Core ATen set, apart from its `*_backward` operators, `resize_` and
`sym_is_contiguous`. A name without an overload stands for all of its overloads.

{}
"""


def _listed(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 100)


def page() -> str:
    known, read = onnx.supported_operators(), set(tflite.supported_operators())
    standard = {name for name in known if standard_schema(name, NEWEST_OPSET)}
    builtins = {name for name in vars(classes.BuiltinOperator) if name.isupper()}
    builtins -= {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}
    missing = {name for name in standard if not known[name]}
    unread = {name for name in builtins - read if not name.startswith("STABLEHLO_")}
    groups = [standard - missing, missing, known.keys() - standard]
    groups += [read & builtins, read - builtins, unread]
    groups.append({name for name in HANDLERS if isinstance(name, str)})
    return PAGE.format(*map(_listed, groups), oldest=OLDEST_OPSET, newest=NEWEST_OPSET)


if __name__ == "__main__":
    Path(__file__).with_name("operators.md").write_text(page())
