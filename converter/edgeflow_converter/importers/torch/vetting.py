"""Making the JSON of a .pt2 file safe for PyTorch's deserializer.

PyTorch turns several of its strings into code. Each is either checked here or left out:

| String | What PyTorch does with it | Here |
|---|---|---|
| A size's formula | `eval`, through SymPy | Only calls of known functions on literals |
| A node's target | Looks up any attribute of `torch`, and calls it | Only known operators |
| Names of values, arguments and weights | Writes them into Python source | Only plain names |
| Text in the place of a number | May pass it to SymPy | Refused |
| Guards | `exec` | Left out; `guards.py` parses them |
| The structure of arguments and results | Imports the modules that it names | Replaced by tuples |
| Metadata, verifiers | Looks up attributes and classes | Left out, but for submodules' names |
"""

from __future__ import annotations

import ast
import json
import keyword
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch._export.serde.serialize import _SYM_OPS
from torch.utils import _pytree as pytree

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch import operators  # noqa: F401
from edgeflow_converter.importers.torch.custom import definition_of
from edgeflow_converter.importers.torch.exports import child_keys
from edgeflow_converter.importers.torch.handlers import find_handler

# What `json.loads` gives.
Json: TypeAlias = Any

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SYMBOL = re.compile(r"[a-z]+[0-9]+")
_FORMULA_NAMES = frozenset({
    "Abs", "Add", "And", "CeilDiv", "CeilToInt", "CleanDiv", "Eq", "Equality", "ExprCondPair",
    "Float", "FloatPow", "FloatTrueDiv", "FloorDiv", "FloorToInt", "Ge", "GreaterThan", "Gt",
    "Identity", "IntTrueDiv", "Integer", "LShift", "Le", "LessThan", "Lt", "Max", "Min", "Mod",
    "ModularIndexing", "Mul", "Ne", "Not", "OpaqueUnaryFn_sqrt", "Or", "Piecewise", "Pow",
    "PowByNatural", "PythonMod", "RShift", "Rational", "RoundDecimal", "RoundToInt",
    "StrictGreaterThan", "StrictLessThan", "Symbol", "ToFloat", "TruncToFloat", "TruncToInt",
    "Unequality", "Where", "ceiling", "false", "floor", "oo", "true",
})  # fmt: skip
# What the string that these take must look like. SymPy evaluates a string anywhere else.
_TEXT_ARGUMENTS = {"Symbol": _SYMBOL, "Float": re.compile(r"-?[0-9.]+(e[-+]?[0-9]{1,3})?")}
_SUBGRAPH_OPERATORS = frozenset({
    "cond", "map_impl", "scan", "while_loop", "wrap_with_autocast", "wrap_with_set_grad_enabled",
})  # fmt: skip
# These operators of ATen reach outside their operands.
_WITH_EFFECTS = frozenset({"_print", "from_file"})
_NUMBER_FUNCTIONS = frozenset(f"{each.__module__}.{each.__name__}" for each in _SYM_OPS)
_NAME_FIELDS = frozenset({"as_name", "name", "user_input_name"})
_PATH_FIELDS = frozenset({"buffer_name", "parameter_name", "tensor_constant_name"})
_TABLES_BY_NAME = frozenset(
    {"sym_bool_values", "sym_float_values", "sym_int_values", "tensor_values"}
)
_OBJECT_FIELDS = frozenset(
    {
        "as_custom_obj",
        "as_operator",
        "as_string_to_argument",
        "custom_obj",
        "custom_obj_values",
        "token",
    }
)


def _refusal(what: str, text: object) -> ConversionError:
    return ConversionError(f"it has {what}, which could run code: {str(text)[:80]!r}")


def _name(text: str) -> str:
    """Operands of a subgraph's operator have empty names."""
    if text and (not _NAME.fullmatch(text) or keyword.iskeyword(text)):
        raise _refusal("a name that is not an identifier", text)
    return text


def _is_quotable(text: str) -> bool:
    """Whether it stays a string when PyTorch writes it between quotes into Python source."""
    return text.isprintable() and not any(mark in text for mark in "\"'\\")


def attribute_path(text: str) -> str:
    """Such as "blocks.0.weight"."""
    is_special = any(part.startswith("__") and part.endswith("__") for part in text.split("."))
    if is_special or not _is_quotable(text):
        raise _refusal("a weight's name that is not plain", text)
    return text


def _is_plain_formula(node: ast.expr) -> bool:
    match node:
        case ast.Constant(int() | float()):
            return True
        case ast.Name(name):
            return name in _FORMULA_NAMES or bool(_SYMBOL.fullmatch(name))
        case ast.UnaryOp(ast.USub(), operand):
            return _is_plain_formula(operand)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
            return _is_plain_formula(left) and _is_plain_formula(right)
        case ast.Call(ast.Name(name), arguments, keywords) if name in _FORMULA_NAMES:
            match arguments:
                case [ast.Constant(str() as text)] if name in _TEXT_ARGUMENTS:
                    is_plain = bool(_TEXT_ARGUMENTS[name].fullmatch(text))
                case _:
                    is_plain = all(map(_is_plain_formula, arguments))
            return is_plain and all(each.arg and _is_plain_formula(each.value) for each in keywords)
    return False


def _formula(text: str) -> str:
    """It is written out anew, so that SymPy reads exactly what was checked."""
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError):
        raise _refusal("a size that is not a formula", text) from None
    if not _is_plain_formula(tree):
        raise _refusal("a size that is not a plain formula", text)
    return ast.unparse(tree)


def _target(text: str) -> str:
    match text.split("."):
        case _ if text in _NUMBER_FUNCTIONS:
            return text
        case ["torch", "ops", "higher_order", name] if name in _SUBGRAPH_OPERATORS:
            return text
        case ["torch", "ops", library, name, overload] if all(
            map(_NAME.fullmatch, (library, name, overload))
        ):
            # TorchScript's built-in functions, which can write files, have no kernel.
            suffix = "" if overload == "default" else f".{overload}"
            if torch._C._dispatch_has_kernel(f"{library}::{name}{suffix}"):
                operator = getattr(getattr(getattr(torch.ops, library), name), overload)
                is_harmless = (
                    name not in _WITH_EFFECTS if library == "aten" else definition_of(operator)
                )
                if find_handler(operator) or is_harmless:
                    return text
    raise ConversionError(
        f"it calls {text.removeprefix('torch.ops.')[:80]!r}, which is not a supported operator of "
        "ATen. An operator of your own must be registered with PyTorch, and defined with "
        "ef.custom_operator; on the command line, do both in the file that --operators names"
    )


def _field(key: str, value: Json) -> Json:
    if value is None:
        return None
    if key in _OBJECT_FIELDS and value:
        raise _refusal("an object that is not a tensor", value)
    if key in _TABLES_BY_NAME:
        return {_name(name): _walked(each) for name, each in value.items()}
    if key == "metadata":
        return {name: str(text) for name, text in value.items() if name == "nn_module_stack"}
    if key == "as_device" or key == "device":
        return {"type": "cpu", "index": None}
    if key in ("as_string", "as_strings"):
        return value
    if key in ("as_float", "as_floats"):
        # JSON has no infinity or NaN, so those are stored as text.
        return list(map(float, value)) if isinstance(value, list) else float(value)
    checks = dict.fromkeys(_NAME_FIELDS, _name) | dict.fromkeys(_PATH_FIELDS, attribute_path)
    return (checks | {"expr_str": _formula, "target": _target}).get(key, _walked)(value)


def _walked(value: Json) -> Json:
    """It takes no string but those that `_field` has a check for."""
    if isinstance(value, dict):
        return {key: _field(key, each) for key, each in value.items()}
    if isinstance(value, str):
        raise _refusal("text in the place of a number", value)
    return list(map(_walked, value)) if isinstance(value, list) else value


def _skeleton(spec: Json) -> object:
    """Nested dicts with the structure of a stored one, whatever classes that names."""
    if spec["type"] is None:
        return 0
    children = [_skeleton(child) for child in spec["children_spec"]]
    try:
        keys = json.loads(spec["context"])
    except (TypeError, ValueError):
        keys = None
    return dict(zip(child_keys(keys, len(children)), children, strict=True))


@dataclass(frozen=True)
class Call:
    """How the outermost module is called, and what it returns."""

    arguments: pytree.TreeSpec
    argument_names: list[str]
    results: pytree.TreeSpec


def outer_call(document: Json) -> Call:
    module = document["graph_module"]
    signature = module["module_call_graph"][0]["signature"]

    def with_fields(spec: Json) -> Json:
        """The names of a named tuple's fields are stored apart."""
        stored = module.get("treespec_namedtuple_fields", {}).get(str(spec["context"]))
        context = json.dumps(stored["field_names"]) if stored else spec["context"]
        return spec | {
            "context": context,
            "children_spec": list(map(with_fields, spec["children_spec"])),
        }

    arguments, results = (
        pytree.tree_structure(_skeleton(with_fields(json.loads(signature[side])[1])))
        for side in ("in_spec", "out_spec")
    )
    return Call(arguments, signature.get("forward_arg_names") or [], results)


def vetted(document: Json) -> Json:
    """A new document with only what was checked. Its arguments and results are flat tuples."""
    module, call = document["graph_module"], outer_call(document)
    for argument in module["graph"]["inputs"]:
        if not _is_quotable(argument.get("as_string", "")):
            raise _refusal("an argument's text that is not plain", argument["as_string"])
    flat_call = {
        "inputs": [],
        "outputs": [],
        "in_spec": pytree.treespec_dumps(
            pytree.tree_structure(((0,) * call.arguments.num_leaves, {}))
        ),
        "out_spec": pytree.treespec_dumps(pytree.tree_structure((0,) * call.results.num_leaves)),
    }
    return {
        "graph_module": {
            "graph": _walked(module["graph"]),
            "signature": _walked(module["signature"]),
            "module_call_graph": [{"fqn": "", "signature": flat_call}],
        },
        "opset_version": document["opset_version"],
        "range_constraints": {
            name: _walked(each) for name, each in document["range_constraints"].items()
        },
        "schema_version": document["schema_version"],
        "verifiers": ["TRAINING"],
    }
