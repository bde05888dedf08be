"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import Value, constant, parameter
from edgeflow_converter.onnx.containers import Form, Listed, as_tensors, from_tensors
from edgeflow_converter.onnx.operands import number, scalar
from edgeflow_converter.onnx.registry import handles
from edgeflow_converter.onnx.scope import Site, Subgraph


def _attempt(branch: Subgraph) -> list[Any] | OperandError:
    try:
        return branch()
    except OperandError as error:
        return error


def _ranks(items: Sequence[Any]) -> list[int | None]:
    return [item.ndim if isinstance(item, Value) else None for item in items]


def _only(items: Sequence[Any], taken: Value, reason: object) -> tuple[Any, ...]:
    """One branch's results, and an error at run time should the other be wanted."""
    forms = [Form.holding(item) for item in items]
    message = f"the branch that was taken does not fit these shapes: {reason}"
    checked = [p.check(x, taken, message=message) for x in as_tensors(forms, items)]
    return tuple(from_tensors(forms, checked))


@handles("If")
def branch(condition: Value, *, then_branch: Subgraph, else_branch: Subgraph, site: Site) -> Any:
    """A branch that cannot run on the known shapes is no fault until it is taken."""
    flag = number(condition)
    if not isinstance(flag, Value):
        return tuple((then_branch if flag else else_branch)())
    first, second = _attempt(then_branch), _attempt(else_branch)
    if isinstance(first, OperandError):
        if isinstance(second, OperandError):
            raise first
        return _only(second, ~flag, first)
    if isinstance(second, OperandError):
        return _only(first, flag, second)
    ranks = list(zip(_ranks(first), _ranks(second), strict=True))
    if clashes := [i for i, pair in enumerate(ranks) if None not in pair and pair[0] != pair[1]]:
        reason = "its branches give tensors of different ranks. Pin the sizes with input_shapes"
        for side, (items, taken) in enumerate([(first, flag), (second, ~flag)]):
            if all(site.declared_rank(i) == ranks[i][side] for i in clashes):
                return _only(items, taken, reason)
        raise ConversionError(reason)
    forms = list(map(Form.holding, first, second))
    results = control.cond(
        flag, lambda: as_tensors(forms, then_branch()), lambda: as_tensors(forms, else_branch())
    )
    return tuple(from_tensors(forms, results))


@handles("Loop")
def loop(
    limit: Value | None = None, condition: Value | None = None, *initial: Any, body: Subgraph
) -> Any:
    count, first = len(initial), constant(True) if condition is None else scalar(condition)
    last: Sequence[Any] = initial
    if any(item is None or isinstance(item, Listed) for item in initial):
        # What an empty sequence or optional will hold shows only after a step.
        last = body(parameter(np.int64, ()), first, *initial)[1 : 1 + count]
    forms = list(map(Form.holding, initial, last))

    def goes_on(index: Value, flag: Value) -> Any:
        flag = constant(True) if condition is None else flag
        return flag if limit is None else flag & (index < scalar(limit))

    def step(index: Value, flag: Value, *carried: Value) -> list[Any]:
        flag, *results = body(index, flag, *from_tensors(forms, carried), step=index)
        index, flag = index + 1, scalar(flag)
        return [
            goes_on(index, flag),
            index,
            flag,
            *as_tensors(forms, results[:count]),
            *results[count:],
        ]

    start = constant(0)
    _, _, *results = control.while_loop(
        goes_on(start, first), step, [start, first, *as_tensors(forms, initial)]
    )
    return tuple(from_tensors(forms, results))


@handles("Scan", since=9)
def scan(
    *inputs: Value,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> Any:
    count = len(inputs) - num_scan_inputs
    sequences = list(inputs[count:])
    for i, axis in enumerate(scan_input_axes):
        sequences[i] = arrays.move_axis(sequences[i], axis, 0)
    for i in np.flatnonzero(scan_input_directions).tolist():
        sequences[i] = arrays.flip(sequences[i], 0)
    steps = p.iota(arrays.size(sequences[0], 0))
    results = control.scan(
        lambda *x: body(*x[:-1], step=x[-1]), inputs[:count], [*sequences, steps]
    )
    emitted = list(results[count:])
    for i in np.flatnonzero(scan_output_directions).tolist():
        emitted[i] = arrays.flip(emitted[i], 0)
    for i, axis in enumerate(scan_output_axes):
        emitted[i] = arrays.move_axis(emitted[i], 0, axis)
    return *results[:count], *emitted


@handles("Scan")
def scan_batch(
    lengths: Value | None,
    *inputs: Value,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
) -> Any:
    """Opset 8 scans each row of a batch, up to its own length, and pads what it emits."""
    count, longest = len(inputs) - num_scan_inputs, arrays.size(inputs[-1], 1)

    def row(*items: Value) -> list[Any]:
        *values, length = items
        values[count:] = (arrays.slice_axis(x, 0, 0, length) for x in values[count:])
        options = {"num_scan_inputs": num_scan_inputs, "scan_input_directions": directions}
        results = list(scan(*values, body=body, **options))  # type: ignore[arg-type]
        for i, y in enumerate(results[count:], count):
            zeros, rest = [0] * y.ndim, arrays.sizes(y)[1:]
            padded = arrays.pad(y, zeros, [longest - arrays.size(y, 0), *zeros[1:]])
            results[i] = arrays.reshape(padded, [longest, *rest])
        return results

    if lengths is None:
        lengths = arrays.broadcast(constant(longest), [arrays.size(inputs[-1], 0)])
    return control.scan(row, [], [*inputs, lengths])
