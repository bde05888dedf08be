"""What a trace assumed of the inputs' sizes, as conditions that each run checks.

A module may take another branch of its Python code at other sizes, and the graph lacks that one.
"""

from __future__ import annotations

import ast
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import reduce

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
_ASSUMED = "PyTorch traced the model for"
_SYMBOL = re.compile(r"[a-z]+[0-9]+")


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
    raise ConversionError(
        f"its sizes must meet a condition that is not supported: {ast.unparse(node)!r}"
    )


def _parsed(text: str) -> ast.expr:
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise ConversionError(f"one of its guards is not an expression: {text[:80]!r}") from None


def _factors(node: ast.expr) -> Counter[str]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _factors(node.left) + _factors(node.right)
    return Counter({ast.unparse(node)} - {"1"})


def _only_excludes_one(guard: ast.expr) -> bool:
    """The tracer asks of most sizes whether they are 0 or 1, to choose strides and broadcasts.

    It may do so beside other factors, as in `batch * length != length`.
    """
    match guard:
        case ast.Compare(left, [ast.NotEq()], [right]):
            first, second = _factors(left), _factors(right)
            return first < second or second < first or "0" in first + second
        case ast.Compare(large, [ast.Gt()], [small]) | ast.Compare(small, [ast.Lt()], [large]):
            return _factors(small) < _factors(large)
        case ast.Compare(_, [ast.GtE()], [ast.Constant(2)]) | ast.Compare(
            ast.Constant(2), [ast.LtE()]
        ):
            return True
    return False


def _is_about_memory(guard: ast.expr) -> bool:
    """Whether it is about strides, or about the integer type that can index a tensor."""
    for node in ast.walk(guard):
        match node:
            case ast.Attribute(attr="stride" | "storage_offset"):
                return True
            case ast.Constant(int() as number) if number > _LARGEST_REAL_BOUND:
                return True
    return False


def _free_sizes(export: Export) -> Iterator[tuple[torch.SymInt, str]]:
    """Each free size of an input, with an expression for it such as those in the guards."""
    references = {name: text for text, name in export.references.items()}
    for name, traced in export.ports.items():
        if isinstance(traced, torch.SymInt):
            yield traced, references[name]
            continue
        for axis, size in enumerate(traced.shape):
            if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                yield size, f"{references[name]}.size()[{axis}]"


def _implied_guards(export: Export) -> Iterator[str]:
    """Those that lie in the inputs' ranges, and in their formulas, such as 2 * s0 + 1."""
    free = list(_free_sizes(export))
    symbols = {size.node.expr: text for size, text in reversed(free) if size.node.expr.is_Symbol}
    for size, text in free:
        formula = size.node.expr
        bounds = export.program.range_constraints.get(formula)
        if bounds is not None and symbols.get(formula, text) == text:
            # The tracer gives each free size a lower bound of 2, and holds no run to that.
            if bounds.lower > 2:
                yield f"{text} >= {bounds.lower}"
            if bounds.upper <= _LARGEST_REAL_BOUND:
                yield f"{text} <= {bounds.upper}"
        if formula.is_Symbol or not formula.is_polynomial():
            continue
        if formula.free_symbols <= symbols.keys():
            texts = {str(symbol): f"({each})" for symbol, each in symbols.items()}
            yield f"{text} == {_SYMBOL.sub(lambda match: texts[match[0]], str(formula))}"  # noqa: B023
        elif len(formula.free_symbols) == 1:
            (symbol,) = formula.free_symbols
            offset, factor = formula.subs(symbol, 0), formula.coeff(symbol)
            if formula == factor * symbol + offset:
                symbols[symbol] = f"({text} - {offset}) // {factor}"
                yield f"{text} % {factor} == {offset % factor}"


def _referable(export: Export, ports: Mapping[str, Value]) -> dict[str, Value]:
    return {text: ports[name] for text, name in export.references.items() if name in ports}


def input_sizes(export: Export, ports: Mapping[str, Value]) -> dict[str, ValueSize]:
    """The sizes that PyTorch's symbols stand for, by the symbols' names."""
    inputs = _referable(export, ports)
    free = [(size, text) for size, text in _free_sizes(export) if size.node.expr.is_Symbol]
    return {str(size): _evaluated(_parsed(text), inputs) for size, text in reversed(free)}  # type: ignore[misc]


def size_conditions(export: Export, ports: Mapping[str, Value]) -> list[tuple[Value, str]]:
    """What only a run can check, as flags with their messages."""
    inputs, flags = _referable(export, ports), {}
    for text in [*_implied_guards(export), *export.guards]:
        guard = _parsed(text)
        if _only_excludes_one(guard) or _is_about_memory(guard):
            continue
        flag = ir.constant(_evaluated(guard, inputs))
        for reference in sorted(inputs, key=len, reverse=True):
            text = text.replace(reference, export.references[reference])
        words, fixed = text.replace(".size()", ".shape"), ir.constant_of(flag)
        if fixed is None:
            flags[words] = flag
        elif not fixed:
            raise ConversionError(f"it does not take these input shapes: {_ASSUMED} {words}")
    return [(flag, f"{_ASSUMED} {words}") for words, flag in flags.items()]
