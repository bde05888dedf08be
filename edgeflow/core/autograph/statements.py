"""What a rewritten function's statements do: Python's own thing, unless they test a traced tensor.

malt turns a statement's body into a function. `get` and `put` read and write the Python variables
that the body assigns, whose `names` it also gives.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager, suppress
from typing import TypeAlias, TypeGuard

import numpy as np
from malt.operators.variables import Undefined, UndefinedReturnValue

from edgeflow.core import control, nest
from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.tensor_array import TensorArray, with_element_shapes
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Symbol

Get: TypeAlias = Callable[[], Sequence[object]]
Put: TypeAlias = Callable[[Sequence[object]], None]
Thunk: TypeAlias = Callable[[], object]

_NUMERIC = (Tensor, np.ndarray, np.generic, int, float, Symbol)


def _is_traced(value: object) -> TypeGuard[Tensor]:
    return isinstance(value, Tensor) and value.known is None


def _flag(value: object) -> Tensor:
    flag = arrays.cast(operand(value), np.bool_)  # type: ignore[arg-type]
    if flag.shape.num_elements() != 1:
        raise ValueError(located(f"a condition is one bool, not a tensor of shape {flag.shape}"))
    return arrays.reshape(flag, [])


def _leaves(values: Sequence[object]) -> list[object]:
    return [x.rows if isinstance(x, TensorArray) else x for x in nest.flatten(values)]


def _tensors(values: Sequence[object]) -> list[Tensor]:
    return [operand(x) for x in _leaves(values) if isinstance(x, _NUMERIC)]


def _refilled(values: Sequence[object], tensors: Iterable[Tensor]) -> Sequence[object]:
    remaining = iter(tensors)

    def new(leaf: object) -> object:
        if isinstance(leaf, TensorArray) and leaf.rows is not None:
            return leaf.with_rows(next(remaining))
        return next(remaining) if isinstance(leaf, _NUMERIC) else leaf

    refilled: Sequence[object] = nest.map_structure(new, values)
    return refilled


def _require_alike(
    names: Sequence[str], first: Sequence[object], second: Sequence[object], where: str
) -> None:
    """Only tensors can differ from one way through a graph to another."""
    for name, one, other in zip(names, first, second, strict=False):
        pairs = zip(_leaves([one]), _leaves([other]), strict=False)
        if nest.outline(one) == nest.outline(other) and all(
            a is b or (isinstance(a, _NUMERIC) and isinstance(b, _NUMERIC)) for a, b in pairs
        ):
            continue
        what = "the function's result" if name == "retval_" else f"`{name}`"
        if any(isinstance(x, Undefined | UndefinedReturnValue) for x in (one, other)):
            raise TypeError(located(f"{what} must have a value {where}"))
        raise TypeError(located(f"{what} must be tensors of one structure {where}"))


@contextmanager
def _with_lists_unchanged(*blocks: Callable[..., object]) -> Iterator[None]:
    """A block is traced once, however often it runs, so it cannot add to a list from outside it."""
    lists = []
    for cell in (cell for block in blocks for cell in block.__closure__ or ()):
        with suppress(ValueError):  # the variable has no value yet
            lists += [cell.cell_contents] if isinstance(cell.cell_contents, list) else []
    lengths = list(map(len, lists))
    yield
    if lengths != list(map(len, lists)):
        raise TypeError(located("a traced branch or loop cannot append to a list: use TensorArray"))


def _either(flag: Tensor, names: Sequence[str], *sides: Get) -> Sequence[object]:
    given: list[Sequence[object]] = []

    def branch(side: Get) -> Callable[[], list[Tensor]]:
        def flat() -> list[Tensor]:
            given.append(side())
            _require_alike(names, given[0], given[-1], "in both branches of a traced `if`")
            return _tensors(given[-1])

        return flat

    results = control.cond(_flag(flag), *map(branch, sides))
    return _refilled(given[0], results)


def if_stmt(
    test: object, body: Thunk, orelse: Thunk, get: Get, put: Put, names: Sequence[str], used: int
) -> None:
    """Only the first `used` variables are read after the statement."""
    if not _is_traced(test):
        (body if test else orelse)()
        return
    before = get()

    def after(block: Thunk) -> Sequence[object]:
        put(before)
        block()
        return get()[:used]

    with _with_lists_unchanged(body, orelse):
        put((*_either(test, names, lambda: after(body), lambda: after(orelse)), *before[used:]))


def if_exp(test: object, if_true: Thunk, if_false: Thunk, text: str) -> object:
    if not _is_traced(test):
        return if_true() if test else if_false()
    return _either(test, [f"... if {text} else ..."], lambda: [if_true()], lambda: [if_false()])[0]


def _loop(test: Thunk, body: Thunk, get: Get, put: Put, names: Sequence[str]) -> None:
    def advanced(values: Sequence[object]) -> Sequence[object]:
        put(values)
        body()
        return get()

    initial = with_element_shapes(get(), advanced)
    put(initial)
    types = [x.dtype for x in _tensors(initial)]

    def step(*tensors: Tensor) -> list[Tensor]:
        values = advanced(_refilled(initial, tensors))
        _require_alike(names, initial, values, "before a traced loop, as it does inside it")
        numbers = (x for x in _leaves(values) if isinstance(x, _NUMERIC))
        return [_flag(test()), *map(operand, numbers, types)]

    put(_refilled(initial, control.while_loop(_flag(test()), step, _tensors(initial))))


def while_stmt(
    test: Thunk, body: Thunk, get: Get, put: Put, names: Sequence[str], options: object
) -> None:
    while not _is_traced(flag := test()):
        if not flag:
            return
        body()
    # The test may have effects, so the result that is at hand stands for its first evaluation.
    flags: list[object] = [flag]

    def next_flag() -> object:
        return flags[0]

    def step() -> None:
        body()
        flags[0] = test()

    def get_all() -> Sequence[object]:
        return (*get(), flags[0])

    def put_all(values: Sequence[object]) -> None:
        put(values[:-1])
        flags[0] = values[-1]

    with _with_lists_unchanged(body):
        _loop(next_flag, step, get_all, put_all, names)


def _on_item(body: Callable[[object], None], item: object) -> Thunk:
    return lambda: body(item)


def for_stmt(
    items: Iterable[object],
    goes_on: Thunk | None,
    body: Callable[[object], None],
    get: Get,
    put: Put,
    names: Sequence[str],
    options: object,
) -> None:
    """`goes_on` is there if the loop has a `break`."""
    if not isinstance(items, Tensor):
        for item in items:
            # After a traced `break`, the turns that remain are each inside an `if`.
            flag = True if goes_on is None else goes_on()
            if not _is_traced(flag) and not flag:
                return
            if_stmt(flag, _on_item(body, item), lambda: None, get, put, names, len(names))
        return
    places = [operand(np.int64(0))]

    def test() -> object:
        return and_(lambda: places[0] < arrays.size(items, 0), goes_on or (lambda: True))

    def step() -> None:
        body(arrays.take(items, places[0]))
        places[0] += 1

    def put_all(values: Sequence[object]) -> None:
        put(values[:-1])
        places[0] = operand(values[-1])  # type: ignore[arg-type]

    with _with_lists_unchanged(body):
        _loop(test, step, lambda: (*get(), places[0]), put_all, names)


def not_(value: object) -> object:
    return ~_flag(value) if _is_traced(value) else not value


def and_(first: Thunk, second: Thunk) -> object:
    flag = first()
    if not _is_traced(flag):
        return flag and second()
    return if_exp(flag, lambda: _flag(second()), lambda: False, "and")


def or_(first: Thunk, second: Thunk) -> object:
    flag = first()
    if not _is_traced(flag):
        return flag or second()
    return if_exp(flag, lambda: True, lambda: _flag(second()), "or")


def range_of(*bounds: object) -> range | Tensor:
    if not any(_is_traced(each) or isinstance(each, Symbol) for each in bounds):
        return range(*bounds)  # type: ignore[call-overload]
    given = [arrays.cast(operand(each), np.int64) for each in bounds]  # type: ignore[arg-type]
    zero, one = operand(np.int64(0)), operand(np.int64(1))
    start, stop, step = [zero, *given, one] if len(given) == 1 else [*given, one][:3]
    count = p.maximum(-((start - stop) // step), 0)
    return arrays.cast(operand(p.iota(count)) * step + start, np.int32)


def length_of(value: Sized) -> int | Tensor:
    if isinstance(value, Tensor) and value.shape and not isinstance(value.shape[0], int):
        return arrays.cast(operand(arrays.size(value, 0)), np.int32)
    return len(value)


OPERATORS: Mapping[str, Callable[..., object]] = {
    each.__name__: each for each in (if_stmt, if_exp, while_stmt, for_stmt, not_, and_, or_)
}
