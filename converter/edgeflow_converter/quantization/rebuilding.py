"""Rewriting a program while keeping track of which new value stands for which old one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from edgeflow_converter.ir import Node, Program, Value
from edgeflow_converter.ir.rewrite import Rule, apply, rewrite


def rebuilt(program: Program, rule: Rule) -> tuple[Program, dict[Value, Value]]:
    """`rewrite` of each signature. The rule is not shown the nodes of subgraphs."""
    mapped = {x: x for graph in program.signatures.values() for x in graph.inputs}

    def noting(node: Node, operands: list[Any]) -> Sequence[Value]:
        found = rule(node, list(operands))
        results = [found] if isinstance(found, Value) else found or apply(node, operands)
        mapped.update(zip(node.outputs, results, strict=True))
        return results

    signatures = {name: rewrite(graph, noting) for name, graph in program.signatures.items()}
    return replace(program, signatures=signatures), mapped
