"""Writes the runtime's side of its contract with the converter, from the table of primitives.

    python runtime/schema/generate_ops.py

It lists the float kernels too, so that adding one takes just its header and its source.
The files are checked in, and tests/runtime/test_generated_ops.py fails when they are out of date.
"""

from __future__ import annotations

import math
import re
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Kind, Primitive
from edgeflow_converter.ir.signature import LARGEST_INTEGER, AttributeSpec, Choice, Range, Role
from edgeflow_converter.ir.types import DTYPES

SOURCE = Path(__file__).parents[1] / "src"
NOTICE = "// Written by runtime/schema/generate_ops.py from the table of primitives. Do not edit."
# In C++, `Activation` is the kind together with its alpha and beta.
ENUM_NAMES: dict[type[Choice], str] = {p.Activation: "ActivationKind"}


def constant_name(name: str) -> str:
    return "k" + name.title().replace("_", "")


def enum_name(choice: type[Choice]) -> str:
    return ENUM_NAMES.get(choice, choice.__name__)


def by_opcode() -> list[Primitive]:
    return sorted(p.TABLE.values(), key=lambda primitive: primitive.opcode)


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def header(summary: str, includes: str, namespace: str, blocks: Iterable[list[str]]) -> str:
    lines = [NOTICE, f"// {summary}", "// clang-format off", "#pragma once", ""]
    lines += [f"#include {includes}", "", f"namespace {namespace} {{", ""]
    for block in blocks:
        lines += [*block, ""]
    return "\n".join([*lines, f"}}  // namespace {namespace}", ""])


# ops/list.inc


def op_list() -> str:
    lines = [f"EF_OP({primitive.opcode}, {primitive.name})" for primitive in by_opcode()]
    return "\n".join([NOTICE, "// EF_OP(opcode, name) for every op.", *lines, ""])


# base/enums_generated.h


def enum(name: str, values: dict[str, int]) -> list[str]:
    members = (f"{constant_name(member)} = {value}," for member, value in values.items())
    return [f"enum class {name} : uint8_t {{", *indented(members), "};"]


def choice_enum(choice: type[Choice]) -> list[str]:
    if [member.value for member in choice] != list(range(len(choice))):
        raise ValueError(f"the values of {choice.__name__} must count up from 0")
    name = enum_name(choice)
    values = {member.name: member.value for member in choice}
    return [*enum(name, values), f"constexpr int k{name}Count = {len(choice)};"]


def operations() -> list[Primitive]:
    return [each for each in by_opcode() if each.kind is Kind.ELEMENTWISE or each.fusible]


def operation_switch(declaration: str, answer: Callable[[Primitive], str]) -> list[str]:
    """A function of an `operation`. For a number that is no Operation, it gives 0 or false."""
    groups = defaultdict(list)
    for primitive in operations():
        groups[answer(primitive)].append(f"case Operation::{constant_name(primitive.name)}:")
    cases = [line for value, labels in groups.items() for line in (*labels, f"  return {value};")]
    body = ["switch (operation) {", *indented(cases), "}", "return {};"]
    return [f"constexpr {declaration} {{", *indented(body), "}"]


def type_bits(primitive: Primitive) -> str:
    return f"0b{sum(1 << DTYPES.index(dtype) for dtype in primitive.native_dtypes):012b}"


def enums() -> str:
    types = (spec.type for primitive in by_opcode() for spec in primitive.attributes.values())
    choices = dict.fromkeys(each for each in types if issubclass(each, Choice))
    blocks = [
        *map(choice_enum, choices),
        [
            "// What the elementwise kernels compute, numbered by opcode.",
            *enum("Operation", {each.name: each.opcode for each in operations()}),
        ],
        operation_switch("int arity_of(Operation operation)", lambda op: str(len(op.operands))),
        [
            "// The others are computed in float64, and cannot be steps of fused_elementwise.",
            *operation_switch(
                "bool has_float_kernel(Operation operation)", lambda op: str(op.fusible).lower()
            ),
        ],
        [
            "// Bit t is set if the operation takes the ef_type t.",
            *operation_switch("unsigned accepted_types(Operation operation)", type_bits),
        ],
    ]
    return header("The enums that a model's file holds.", "<cstdint>", "edgeflow", blocks)


# ops/signatures_generated.h


def member_and_reading(name: str, spec: AttributeSpec) -> tuple[str, str]:
    """An attribute's declaration in its struct, and the statement that reads it."""
    bounds = spec.range or Range(0)
    low = "INT32_MIN" if bounds.low < -LARGEST_INTEGER else bounds.low
    limits = f"{low}, {'INT32_MAX' if bounds.high == LARGEST_INTEGER else bounds.high}"
    integer = "uint8_t" if bounds == Range(0, 255) else "int"
    if spec.type is tuple and spec.length:
        return f"{integer} {name}[{spec.length}]", f"reader.integers({name}, {limits});"
    if issubclass(spec.type, Choice):
        kind = enum_name(spec.type)
        return f"{kind} {name}", f"{name} = reader.choice<{kind}>(k{kind}Count);"
    kind, call = {
        bool: ("bool", "flag()"),
        int: (integer, f"integer({limits})"),
        float: ("double", f"real({limits if spec.range else ''})"),
        tuple: ("Span<int32_t>", f"list({limits})"),
        str: ("const char*", "text()"),
        np.dtype: ("Type", "type()"),
        Graph: ("int", "graph()"),
    }[spec.type]
    return f"{kind} {name}", f"{name} = reader.{call};"


def literal(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case Choice():
            return f"{enum_name(type(value))}::{constant_name(value.name)}"
        case float() if math.isinf(value):
            return "-__builtin_inf()" if value < 0 else "__builtin_inf()"
        case int() | float():
            return repr(value)
        case tuple():
            return f"{{{', '.join(map(literal, value))}}}"
    raise TypeError(f"{value!r} cannot be the default of an attribute that older files lack")


def attribute_struct(primitive: Primitive) -> list[str]:
    members, readings, version = [], [], 1
    for name, spec in primitive.attributes.items():
        member, reading = member_and_reading(name, spec)
        if spec.since > version:
            version = spec.since
            readings.append(f"if (reader.version() < {version}) return;")
        members.append(f"{member} = {literal(spec.default) if version > 1 else '{}'};")
        readings.append(reading)
    read = ["void read(AttributeReader& reader) {", *indented(readings), "}"]
    return ["struct Attributes {", *indented([*members, "", *read]), "};"]


def operand_set(primitive: Primitive, names: Iterable[str]) -> str:
    terms = []
    for name in names:
        starred = isinstance(primitive.operands[name].place, slice)
        terms.append(f"{'operands_from' if starred else 'only_operand'}({constant_name(name)})")
    return " | ".join(terms) or "0"


def result_count(primitive: Primitive) -> str:
    results = typing.get_args(typing.get_type_hints(primitive.rule)["return"])
    return "kAnyNumber" if ... in results else str(len(results) or 1)


def signature(primitive: Primitive) -> list[str]:
    operands, fixed = primitive.operands, primitive.fixed_operands
    planned = (name for name in operands if operands[name].role in (Role.PLANNED, Role.EXTENTS))
    fields = {
        "opcode": primitive.opcode,
        "version": primitive.latest_version,
        "fewest_operands": max(sum(spec.since == 1 for spec in fixed), 1),
        "most_operands": len(fixed) if len(fixed) == len(operands) else "kAnyNumber",
        "results": result_count(primitive),
        "optional": operand_set(primitive, (name for name in operands if operands[name].optional)),
        "read_when_planning": operand_set(primitive, planned),
        "any_layout": operand_set(primitive, primitive.layouts),
        "in_place": operand_set(primitive, primitive.in_place),
        "read_attributes": "read_and_drop<Attributes>" if primitive.attributes else "nullptr",
    }
    lines = (f"/*{name}=*/{value}," for name, value in fields.items())
    return ["constexpr OpSignature kSignature = {", *indented(lines), "};"]


def op_namespace(primitive: Primitive) -> list[str]:
    return [
        f"namespace {primitive.name} {{",
        f"enum Operand {{ {', '.join(map(constant_name, primitive.operands))} }};",
        *(attribute_struct(primitive) if primitive.attributes else []),
        *signature(primitive),
        f"}}  // namespace {primitive.name}",
    ]


def signatures() -> str:
    summary = "For each op: its operands by name, its attributes, and what the loader checks."
    return header(summary, '"ops/signature.h"', "edgeflow::ops", map(op_namespace, by_opcode()))


# kernels/list.inc


def kernel_list() -> str:
    """Every function that a header directly in kernels/ declares in the namespace EF_ISA."""
    lines = [
        "// Written by runtime/schema/generate_ops.py from the headers beside it. Do not edit.",
        "// EF_KERNEL(name) for every kernel that computes in floats, or only moves data.",
    ]
    for path in sorted((SOURCE / "kernels").glob("*.h")):
        block = re.search(
            r"^namespace EF_ISA \{(.*?)^\}  // namespace", path.read_text("utf-8"), re.M | re.S
        )
        if block and path.name != "table.h":
            names = re.findall(r"^\w+ (\w+)\(", block[1], re.M)
            lines += ["", f"// kernels/{path.name}", *(f"EF_KERNEL({name})" for name in names)]
    return "\n".join([*lines, ""])


def generated_files() -> dict[Path, str]:
    return {
        SOURCE / "base" / "enums_generated.h": enums(),
        SOURCE / "kernels" / "list.inc": kernel_list(),
        SOURCE / "ops" / "list.inc": op_list(),
        SOURCE / "ops" / "signatures_generated.h": signatures(),
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        # An untouched file is not compiled again.
        if not path.exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8", newline="\n")
