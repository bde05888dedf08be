"""Branches and loops that a traced function keeps as such. Run eagerly, they are Python's."""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, overload

import numpy as np

from edgeflow.core import TensorSpec, control, nest
from edgeflow.core.frames import current
from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor, as_size, operand
from edgeflow.core.tensor_array import TensorArray, with_element_shapes
from edgeflow.core.types import DeclaredShape, DTypeLike, SizeLike, Structure, TensorLike
from edgeflow.ops.elementwise import cast
from edgeflow.ops.shaping import concat, count_to, reshape

# What branches and loops take and give. A leaf that is None is passed along.
Nested: TypeAlias = Structure[TensorLike | None]
Tensors: TypeAlias = Structure[Tensor | None]
Values: TypeAlias = Sequence[Tensors]  # of a while loop
Branch: TypeAlias = Callable[[], Nested]


def _flag(value: TensorLike) -> Tensor:
    flag = cast(value, np.bool_)
    if flag.shape.num_elements() != 1:
        raise ValueError(located(f"a condition is one bool, not a tensor of shape {flag.shape}"))
    return reshape(flag, []) if flag.ndim else flag


def _tensors(structure: Nested) -> Tensors:
    def tensor(leaf: TensorLike | TensorArray | None) -> object:
        return leaf if leaf is None or isinstance(leaf, TensorArray) else operand(leaf)

    return nest.map_structure(tensor, structure)


def _present(structure: Nested) -> list[Tensor]:
    leaves = (x.rows if isinstance(x, TensorArray) else x for x in nest.flatten(structure))
    return [leaf for leaf in leaves if leaf is not None]


@overload
def _refilled(structure: Values, tensors: Iterable[Tensor]) -> Values: ...
@overload
def _refilled(structure: Nested, tensors: Iterable[Tensor]) -> Tensors: ...
def _refilled(structure: Nested, tensors: Iterable[Tensor]) -> Tensors:
    """The structure with these tensors in place of its leaves, but for those that are None."""
    remaining = iter(tensors)

    def new(leaf: object) -> object:
        if isinstance(leaf, TensorArray):
            return leaf if leaf.rows is None else leaf.with_rows(next(remaining))
        return leaf if leaf is None else next(remaining)

    return nest.map_structure(new, structure)


def cond(pred: TensorLike, true_fn: Branch, false_fn: Branch, name: str | None = None) -> Tensors:
    """The result of one of two functions. Traced, theirs must agree in structure, type and rank."""
    flag = _flag(pred)
    if flag.known is not None:
        return _tensors(true_fn() if flag else false_fn())
    results: list[Any] = []

    def branch(function: Branch) -> Callable[[], list[Tensor]]:
        def flat() -> list[Tensor]:
            results.append(function())
            nest.assert_same_structure(results[0], results[-1])
            return _present(results[-1])

        return flat

    outputs = control.cond(flag, branch(true_fn), branch(false_fn))
    return _refilled(results[0], outputs)


def switch_case(
    branch_index: TensorLike,
    branch_fns: Sequence[Branch] | Mapping[int, Branch],
    default: Branch | None = None,
    name: str | None = None,
) -> Tensors:
    """The result of one of a list or dict of functions; else of `default`, or of the last."""
    numbered = branch_fns if isinstance(branch_fns, Mapping) else dict(enumerate(branch_fns))
    index, branches = operand(branch_index), sorted(numbered.items())

    def from_place(place: int) -> Nested:
        if place == len(branches):
            return (default or branches[-1][1])()
        number, function = branches[place]
        return cond(index == number, function, lambda: from_place(place + 1))

    return _tensors(from_place(0))


def while_loop(
    cond: Callable[..., TensorLike],
    body: Callable[..., Nested],
    loop_vars: Nested,
    shape_invariants: Structure[DeclaredShape] | None = None,
    parallel_iterations: int = 10,
    maximum_iterations: SizeLike | None = None,
    name: str | None = None,
) -> Tensors:
    """While cond(*values): values = body(*values). Sizes may change without `shape_invariants`."""
    initial = typing.cast(Values, _tensors(loop_vars if nest.is_nested(loop_vars) else [loop_vars]))
    initial = with_element_shapes(initial, lambda values: body(*values))

    def advance(values: Values) -> Values:
        results = body(*values)
        if len(initial) == 1 and nest.outline(results) != nest.outline(initial):
            results = [results]
        nest.assert_same_structure(initial, results)
        pairs = zip(_present(results), _present(initial), strict=True)
        return _refilled(initial, [operand(new, old.dtype) for new, old in pairs])

    def continues(count: int | Tensor, values: Values) -> Tensor:
        flag = _flag(cond(*values))
        return (
            flag
            if maximum_iterations is None
            else flag & (cast(maximum_iterations, np.int64) > count)
        )

    def step(count: Tensor, *flat: Tensor) -> list[Tensor]:
        values = advance(_refilled(initial, flat))
        return [continues(count + 1, values), count + 1, *_present(values)]

    def masked_step(*flat: Tensor) -> list[Tensor]:
        *given, count = flat
        values = _refilled(initial, given)
        flag = continues(count, values)
        return list(control.cond(flag, lambda: _present(advance(values)), lambda: given))

    frame = current.frame
    taped = any(each.tapes for each in frame.lineage())
    if frame.for_xla and taped and maximum_iterations is not None:
        # XLA needs a fixed number of steps to store for the gradient, so spare ones do nothing.
        counts = count_to(as_size(maximum_iterations))
        values = _refilled(initial, control.scan(masked_step, _present(initial), [counts]))
    elif frame.traced:
        _, *final = control.while_loop(
            continues(0, initial), step, [np.int64(0), *_present(initial)]
        )
        values = _refilled(initial, final)
    else:
        count, values = 0, initial
        while continues(count, values):
            count, values = count + 1, advance(values)
    return values if nest.is_nested(loop_vars) else values[0]


def scan(
    fn: Callable[[Any, Any], Nested],
    elems: Nested,
    initializer: Nested | None = None,
    *,
    reverse: bool = False,
    name: str | None = None,
) -> Tensors:
    """Every value of `state = fn(state, item)` along the first axis. `fn` is always traced."""
    sequences = _tensors(elems)
    if initializer is None:
        first = nest.map_structure(lambda x: x[-1:] if reverse else x[:1], sequences)
        others = nest.map_structure(lambda x: x[:-1] if reverse else x[1:], sequences)
        rest = scan(fn, others, nest.map_structure(lambda x: x[0], first), reverse=reverse)
        parts = (rest, first) if reverse else (first, rest)
        return nest.map_structure(lambda *pair: concat(pair, 0), *parts)
    initial = _present(initializer)

    def step(*flat: Tensor) -> list[Tensor]:
        state = fn(_refilled(initializer, flat), _refilled(sequences, flat[len(initial) :]))
        return [*_present(state), *_present(state)]  # carried on, and stacked

    outputs = control.scan(step, initial, _present(sequences), reverse=reverse)
    return _refilled(initializer, outputs[len(initial) :])


def map_fn(
    fn: Callable[[Any], Nested],
    elems: Nested,
    *,
    fn_output_signature: Structure[TensorSpec | DTypeLike] | None = None,
    name: str | None = None,
) -> Tensors:
    """The results of `fn` for each item along the first axis, stacked. `fn` is always traced."""
    sequences = _tensors(elems)
    results: list[Any] = []

    def step(*flat: Tensor) -> list[Tensor]:
        results.append(fn(_refilled(sequences, flat)))
        return _present(results[-1])

    outputs = control.scan(step, [], _present(sequences))
    return _refilled(results[-1], outputs)
