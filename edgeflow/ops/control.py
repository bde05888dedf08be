"""Branches and loops that a traced function keeps as such. Run eagerly, they are Python's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from edgeflow.core import control, nest
from edgeflow.core.frames import current
from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor, operand
from edgeflow.ops.elementwise import cast
from edgeflow.ops.shaping import as_size, concat, count_to, reshape


def _flag(value: Any) -> Tensor:
    flag = cast(value, np.bool_)
    if flag.shape.num_elements() != 1:
        raise ValueError(located(f"a condition is one bool, not a tensor of shape {flag.shape}"))
    return reshape(flag, []) if flag.ndim else flag


def _tensors(structure: Any) -> Any:
    return nest.map_structure(lambda x: x if x is None else operand(x), structure)


def _present(structure: Any) -> list[Any]:
    return [leaf for leaf in nest.flatten(structure) if leaf is not None]


def _refilled(structure: Any, tensors: Any) -> Any:
    remaining = iter(tensors)
    return nest.map_structure(lambda x: x if x is None else next(remaining), structure)


def cond(
    pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None
) -> Any:
    """The result of one of two functions. Traced, theirs must agree in structure, type and rank."""
    flag = _flag(pred)
    if flag.known is not None:
        return _tensors(true_fn() if flag else false_fn())
    results: list[Any] = []

    def branch(function: Callable[[], Any]) -> Callable[[], list[Any]]:
        def flat() -> list[Any]:
            results.append(function())
            nest.assert_same_structure(results[0], results[-1])
            return _present(results[-1])

        return flat

    outputs = control.cond(flag, branch(true_fn), branch(false_fn))
    return _refilled(results[0], outputs)


def switch_case(
    branch_index: Any,
    branch_fns: Any,
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """The result of one of a list or dict of functions; else of `default`, or of the last."""
    numbered = branch_fns.items() if isinstance(branch_fns, dict) else enumerate(branch_fns)
    index, branches = operand(branch_index), sorted(numbered, key=lambda pair: pair[0])

    def from_place(place: int) -> Any:
        if place == len(branches):
            return (default or branches[-1][1])()
        number, function = branches[place]
        return cond(index == number, function, lambda: from_place(place + 1))

    return from_place(0)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """While cond(*values): values = body(*values). Sizes may change without `shape_invariants`."""
    initial = _tensors(loop_vars if nest.is_nested(loop_vars) else [loop_vars])

    def advance(values: Any) -> Any:
        results = body(*values)
        if len(initial) == 1 and nest.outline(results) != nest.outline(initial):
            results = [results]
        nest.assert_same_structure(initial, results)
        pairs = zip(_present(results), _present(initial), strict=True)
        return _refilled(initial, [operand(new, old.dtype) for new, old in pairs])

    def goes_on(count: Any, values: Any) -> Tensor:
        flag = _flag(cond(*values))
        return (
            flag
            if maximum_iterations is None
            else flag & (cast(maximum_iterations, np.int64) > count)
        )

    def step(count: Tensor, *flat: Tensor) -> list[Any]:
        values = advance(_refilled(initial, flat))
        return [goes_on(count + 1, values), count + 1, *_present(values)]

    def masked_step(*flat: Tensor) -> list[Any]:
        *given, count = flat
        values = _refilled(initial, given)
        flag = goes_on(count, values)
        return list(control.cond(flag, lambda: _present(advance(values)), lambda: given))

    frame = current.frame
    taped = any(each.tapes for each in frame.lineage())
    if frame.for_xla and taped and maximum_iterations is not None:
        # What the gradient stores of each step must have a fixed length there.
        counts = count_to(as_size(maximum_iterations))
        values = _refilled(initial, control.scan(masked_step, _present(initial), [counts]))
    elif frame.traced:
        _, *final = control.while_loop(goes_on(0, initial), step, [np.int64(0), *_present(initial)])
        values = _refilled(initial, final)
    else:
        count, values = 0, initial
        while goes_on(count, values):
            count, values = count + 1, advance(values)
    return values if nest.is_nested(loop_vars) else values[0]


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    *,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every value of `state = fn(state, item)` along the first axis. `fn` is always traced."""
    sequences = _tensors(elems)
    if initializer is None:
        first = nest.map_structure(lambda x: x[-1:] if reverse else x[:1], sequences)
        others = nest.map_structure(lambda x: x[:-1] if reverse else x[1:], sequences)
        rest = scan(fn, others, nest.map_structure(lambda x: x[0], first), reverse=reverse)
        return nest.map_structure(
            lambda *parts: concat(parts[:: -1 if reverse else 1], 0), first, rest
        )
    initial = _present(initializer)

    def step(*flat: Tensor) -> list[Any]:
        state = fn(_refilled(initializer, flat), _refilled(sequences, flat[len(initial) :]))
        return _present(state) * 2

    outputs = control.scan(step, initial, _present(sequences), reverse=reverse)
    return _refilled(initializer, outputs[len(initial) :])


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    *,
    fn_output_signature: Any = None,
    name: str | None = None,
) -> Any:
    """The results of `fn` for each item along the first axis, stacked. `fn` is always traced."""
    sequences = _tensors(elems)
    results: list[Any] = []

    def step(*flat: Tensor) -> list[Any]:
        results.append(fn(_refilled(sequences, flat)))
        return _present(results[-1])

    outputs = control.scan(step, [], _present(sequences))
    return _refilled(results[-1], outputs)
