"""Branches and loops. A subgraph reaches its handler as a function from items to items."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import torch

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    control,
)
from edgeflow_converter.importers.torch.handlers import Item, handles
from edgeflow_converter.importers.torch.operands import (
    Number,
    as_type,
)
from edgeflow_converter.ir import Value, constant

Subgraph: TypeAlias = Callable[..., list[Value]]


def _flag(x: Number) -> Value:
    return arrays.reshape(as_type(x, np.bool_), [])


def _value(x: Number) -> Value:
    return x if isinstance(x, Value) else constant(np.array(x))


@handles(torch.ops.higher_order.cond)
def cond(
    flag: Number, if_true: Subgraph, if_false: Subgraph, operands: Sequence[Item]
) -> Sequence[Value]:
    def branch(subgraph: Subgraph) -> list[Value]:
        return list(map(_value, subgraph(*operands)))

    return control.cond(_flag(flag), partial(branch, if_true), partial(branch, if_false))


@handles(torch.ops.higher_order.while_loop)
def while_loop(
    condition: Subgraph, body: Subgraph, carried: Sequence[Number], captured: Sequence[Item]
) -> Sequence[Value]:
    def holds(values: Sequence[Value]) -> Value:
        return _flag(condition(*values, *captured)[0])

    def iterate(step: Value, *before: Value) -> list[Value]:
        after = list(map(_value, body(*before, *captured, step=step)))
        return [holds(after), step + 1, *after]

    initial = list(map(_value, carried))
    return control.while_loop(holds(initial), iterate, [_value(0), *initial])[1:]


@handles(torch.ops.higher_order.scan)
def scan(
    body: Subgraph, initial: Sequence[Value], sequences: Sequence[Value], captured: Sequence[Item]
) -> Sequence[Value]:
    def iterate(*operands: Value) -> list[Value]:
        return body(*operands[:-1], *captured, step=operands[-1])

    return control.scan(iterate, initial, [*sequences, p.iota(arrays.size(sequences[0], 0))])


@handles(torch.ops.higher_order.map_impl)
def map_rows(
    body: Subgraph, sequences: Sequence[Value], captured: Sequence[Item]
) -> Sequence[Value]:
    return scan(body, [], sequences, captured)
