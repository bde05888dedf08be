"""What a trace assumed of the inputs' sizes, as conditions that each run checks.

A module may take another branch of its Python code at other sizes, and the graph lacks that one.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import reduce

import numpy as np
import torch

from edgeflow_converter import ir
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.exports import Export
from edgeflow_converter.importers.torch.operands import Number
from edgeflow_converter.importers.torch.operators.numbers import ON_NUMBERS
from edgeflow_converter.ir import Value

_OPERATORS: dict[type[ast.AST], Callable[..., object]] = {
    ast.Add: operator.add, ast.And: operator.and_, ast.Div: operator.truediv, ast.Eq: operator.eq,
    ast.FloorDiv: operator.floordiv, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Mod: operator.mod, ast.Mult: operator.mul, ast.Not: torch.sym_not,
    ast.NotEq: operator.ne, ast.Or: operator.or_, ast.Pow: operator.pow, ast.Sub: operator.sub,
    ast.USub: operator.neg,
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "abs": abs, "float": torch.sym_float, "math.ceil": math.ceil, "math.floor": math.floor,
    "math.trunc": math.trunc, "max": torch.sym_max, "min": torch.sym_min, "round": round,
    "torch._sym_sqrt": torch._sym_sqrt, "torch.sym_float": torch.sym_float,  # type: ignore[attr-defined]
    "torch.sym_max": torch.sym_max, "torch.sym_min": torch.sym_min,
}  # fmt: skip
# A larger bound only says that a size fits one of PyTorch's integer types.
_LARGEST_REAL_BOUND = 2**31 - 2


class _AboutMemory(Exception):
    """A guard that is about strides, or about something that is not an input."""


def _evaluated(node: ast.expr, inputs: Mapping[str, Value]) -> Number:
    """`inputs` has the tensors and the numbers that the expression may refer to, by their text."""

    def applied(function: Callable[..., object], *operands: ast.expr) -> Value:
        values = [_evaluated(each, inputs) for each in operands]
        ours = ON_NUMBERS[function]
        return ours(*values) if len(values) == 1 else reduce(ours, values)  # type: ignore[return-value]

    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return applied(_OPERATORS[type(op)], operand)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
            type(op) in _OPERATORS
        ):
            return applied(_OPERATORS[type(op)], left, right)
        case ast.BoolOp(op, operands):
            return applied(_OPERATORS[type(op)], *operands)
        case ast.Call(function, operands) if ast.unparse(function) in _FUNCTIONS:
            return applied(_FUNCTIONS[ast.unparse(function)], *operands)
        case ast.Subscript(ast.Call(ast.Attribute(tensor, "size")), ast.Constant(int() as axis)):
            return arrays.size(_evaluated(tensor, inputs), axis)  # type: ignore[type-var]
    if ast.unparse(node) in inputs:
        return inputs[ast.unparse(node)]
    if ast.unparse(node).startswith("L["):
        raise _AboutMemory
    raise ConversionError(
        f"its sizes must meet a condition that is not supported: {ast.unparse(node)!r}"
    )


def _parsed(text: str) -> ast.expr:
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise ConversionError(f"one of its guards is not an expression: {text[:80]!r}") from None


def _only_excludes_one(guard: ast.expr) -> bool:
    """The tracer asks of most sizes whether they are 0 or 1, to choose strides and broadcasts."""
    match guard:
        case ast.Compare(left, [ast.NotEq()], [right]):
            return any(ast.unparse(side) in ("0", "1") for side in (left, right))
        case ast.Compare(left, [op], [right]):
            comparison = ast.unparse(left), type(op), ast.unparse(right)
            is_lower = comparison[:2] in (("2", ast.LtE), ("1", ast.Lt))
            return is_lower or comparison[1:] in ((ast.GtE, "2"), (ast.Gt, "1"))
    return False


def _is_about_integer_types(guard: ast.expr) -> bool:
    numbers = (node.value for node in ast.walk(guard) if isinstance(node, ast.Constant))
    return any(isinstance(each, int) and each > _LARGEST_REAL_BOUND for each in numbers)


def _free_sizes(
    export: Export, ports: Mapping[str, Value]
) -> Iterator[tuple[torch.SymInt, ValueSize, str]]:
    """Each free size of an input as it was traced, in the graph, and in words."""
    for name, traced in export.ports.items():
        if isinstance(traced, torch.SymInt):
            yield traced, ports[name], f'"{name}"'
            continue
        for axis, size in enumerate(traced.shape):
            if isinstance(size, torch.SymInt):
                yield size, arrays.size(ports[name], axis), f'axis {axis} of "{name}"'


def _bounds(
    export: Export, traced: torch.SymInt, size: ValueSize, words: str
) -> Iterator[tuple[Value, str]]:
    bounds = export.program.range_constraints.get(traced.node.expr)
    # The tracer gives every free size a lower bound of 2, which it does not hold a run to.
    if bounds is not None and bounds.lower > 2:
        yield (
            ON_NUMBERS[operator.ge](size, int(bounds.lower)),
            f"{words} must be at least {bounds.lower}",
        )
    if bounds is not None and bounds.upper <= _LARGEST_REAL_BOUND:
        yield (
            ON_NUMBERS[operator.le](size, int(bounds.upper)),
            f"{words} must be at most {bounds.upper}",
        )


def _formula(
    traced: torch.SymInt, size: ValueSize, words: str, symbols: dict[str, ValueSize]
) -> Iterator[tuple[Value, str]]:
    """For a size such as 2 * s0 + 1. Where no input has the size s0 itself, this gives it."""
    formula = traced.node.expr
    unknown = [symbol for symbol in formula.free_symbols if str(symbol) not in symbols]
    if len(unknown) == 1 and len(formula.free_symbols) == 1:
        offset, factor = formula.subs(unknown[0], 0), formula.coeff(unknown[0])
        if factor and formula == factor * unknown[0] + offset:
            symbols[str(unknown[0])] = ON_NUMBERS[operator.floordiv](
                size - int(offset), int(factor)
            )
    if formula.is_polynomial() and all(str(symbol) in symbols for symbol in formula.free_symbols):
        values = {name: ir.constant(each, np.int64) for name, each in symbols.items()}
        expected = _evaluated(_parsed(str(formula)), values)
        yield ON_NUMBERS[operator.eq](size, expected), f"{words} must have the form {formula}"


def size_conditions(
    export: Export, ports: Mapping[str, Value]
) -> tuple[dict[str, ValueSize], list[tuple[Value, str]]]:
    """The sizes that PyTorch's symbols stand for, and the conditions, each with its message."""
    free, conditions = list(_free_sizes(export, ports)), []
    symbols: dict[str, ValueSize] = {}
    for traced, size, words in free:
        if traced.node.expr.is_Symbol and str(traced) not in symbols:
            symbols[str(traced)] = size
            conditions += _bounds(export, traced, size, words)
    derived = dict(symbols)
    for traced, size, words in free:
        if not traced.node.expr.is_Symbol:
            conditions += [
                *_bounds(export, traced, size, words),
                *_formula(traced, size, words, derived),
            ]
    inputs = {text: ports[name] for text, name in export.references.items() if name in ports}
    for text in dict.fromkeys(export.guards):
        guard = _parsed(text)
        if _only_excludes_one(guard) or _is_about_integer_types(guard):
            continue
        try:
            flag = ir.constant(_evaluated(guard, inputs))
        except _AboutMemory:
            continue
        for reference in sorted(inputs, key=len, reverse=True):
            text = text.replace(reference, export.references[reference])
        conditions.append((flag, f"the sizes must have {text.replace('.size()', '.shape')}"))
    return symbols, [
        (flag, f"{words}, as PyTorch assumed when it traced the model")
        for flag, words in conditions
        if _is_open(flag, words)
    ]


def _is_open(flag: Value, words: str) -> bool:
    """Whether only a run can tell if the condition holds."""
    fixed = ir.constant_of(flag)
    if fixed is not None and not fixed:
        raise ConversionError(f"it does not take these input shapes: {words}")
    return fixed is None
