"""Models as C source, for firmware that has no files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from edgeflow_converter.ir import Program

_BYTES_IN_A_LINE = 24
_NOTICE = "/* Written by `edgeflow embed`. */"


@dataclass(frozen=True)
class EmbeddedModel:
    """`name` is a C identifier, and `program` is what `contents` hold."""

    name: str
    contents: bytes
    program: Program
    arena_bytes: int


def c_identifier(text: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def used_ops(models: Sequence[EmbeddedModel]) -> dict[int, str]:
    """Names by opcode."""
    graphs = [graph for model in models for graph in model.program.signatures.values()]
    primitives = {node.primitive for graph in graphs for node in graph.all_nodes()}
    return dict(sorted((primitive.opcode, primitive.name) for primitive in primitives))


def _declaration(model: EmbeddedModel) -> str:
    return f"const unsigned char {model.name}_model[{len(model.contents)}]"


def c_header(models: Sequence[EmbeddedModel]) -> str:
    guard = f"{models[0].name.upper()}_MODEL_H_"
    lines = [_NOTICE, f"#ifndef {guard}", f"#define {guard}", ""]
    lines += ["#ifdef __cplusplus", 'extern "C" {', "#endif", ""]
    for model in models:
        lines += [
            f"extern {_declaration(model)};",
            "/* Enough for the model and one interpreter, at the sizes that were given. */",
            f"#define {model.name.upper()}_ARENA_BYTES {model.arena_bytes}",
            "",
        ]
    return "\n".join([*lines, "#ifdef __cplusplus", "}", "#endif", "", "#endif", ""])


def c_source(models: Sequence[EmbeddedModel]) -> str:
    """Its ef_find_op takes the place of the one in runtime/src/ops/registry.cc."""
    ops = used_ops(models)
    lines = [
        _NOTICE,
        "#include <stdint.h>",
        "",
        "/* Linked before the static library, this list keeps the other ops out of the program.",
        " * Define EF_KEEP_ALL_OPS to load other models too, or to use the shared library. */",
        "#ifndef EF_KEEP_ALL_OPS",
        "struct ef_op;",
        *(f"extern const struct ef_op ef_op_{name};" for name in ops.values()),
        "",
        "const struct ef_op* ef_find_op(uint16_t opcode) {",
        "  switch (opcode) {",
        *(f"    case {opcode}: return &ef_op_{name};" for opcode, name in ops.items()),
        "    default: return 0;",
        "  }",
        "}",
        "#endif",
    ]
    for model in models:
        lines += ["", f"__attribute__((aligned(64))) {_declaration(model)} = {{"]
        for start in range(0, len(model.contents), _BYTES_IN_A_LINE):
            row = model.contents[start : start + _BYTES_IN_A_LINE]
            lines.append(f"  {','.join(map(str, row))},")
        lines.append("};")
    return "\n".join([*lines, ""])
