"""SQUEEZE without axes, whose result's rank depends on whether a free size turns out to be 1."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from edgeflow_converter import ir
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite.handlers import Item
from edgeflow_converter.importers.tflite.steps import Progress, tensors_of
from edgeflow_converter.importers.tflite.variables import changes_variables
from edgeflow_converter.ir import Value, dims

_OTHER_RANK = "a SQUEEZE without axes would give another rank. Convert with this input shape pinned"


def _undecided_axes(x: Value) -> list[int]:
    """The free axes that may have the size 1."""
    return [axis for axis, size in enumerate(x.shape) if size != 1 and dims.may_equal(size, 1)]


def _is_single(x: Value, axis: int) -> Value:
    return p.equal(arrays.size(x, axis), 1)


def _assuming_single(x: Value, axis: int) -> Value:
    """x with a free size fixed at 1. A run with another size fails."""
    sizes = [1 if a == axis else size for a, size in enumerate(arrays.sizes(x))]
    return arrays.reshape(p.check(x, _is_single(x, axis), message=_OTHER_RANK), sizes)


def without_single_axes(x: Value) -> Value:
    """Drops the axes that are fixed at 1. A run in which a free size is 1 fails."""
    for axis in _undecided_axes(x):
        x = p.check(x, ~_is_single(x, axis), message=_OTHER_RANK)
    return arrays.squeeze(x, *(axis for axis, size in enumerate(x.shape) if size == 1))


def undecided_axis(progress: Progress) -> int | None:
    """If the next operator is a SQUEEZE without axes, the first free axis that it may drop."""
    operator = progress.subgraph.operators[progress.position]
    if operator.name != "SQUEEZE" or operator.options.get("squeeze_dims") or not operator.inputs:
        return None
    x = progress.value_of(operator.inputs[0])
    return next(iter(_undecided_axes(x)), None) if isinstance(x, Value) else None


def squeeze_either_way(progress: Progress, axis: int) -> None:
    """Passes a SQUEEZE whose rank depends on whether the free `axis` turns out to have size 1.

    A graph's ranks are fixed. So what follows is translated both ways, as the branches of a `cond`,
    up to where the ranks agree again. If they never do, one way is taken, and each run checks it.
    """
    squeeze = progress.remaining[0]
    as_single = partial(_assuming_single, axis=axis)
    dropped, kept = progress.fork(as_single), progress.fork(None)
    # Without a stated rank: a batch is usually 1 on a device, and another free size is not.
    stated_rank = len(progress.subgraph.tensors[squeeze.outputs[0]].shape)
    (squeezed,) = tensors_of([kept.values[squeeze.outputs[0]]])
    is_dropped = stated_rank < squeezed.ndim if stated_rank else axis == 0
    while dropped.remaining and _can_branch(dropped) and _can_branch(kept):
        failed = [way for way in (dropped, kept) if not _tries_step(way)]
        if failed:
            is_dropped = failed[0] is kept
            break
        live = _live_results(progress, kept)
        if all(_same_rank(dropped.values[index], kept.values[index]) for index in live):
            _branch(progress, axis, kept.position, live)
            return
    progress.step(as_single if is_dropped else None)


def _can_branch(way: Progress) -> bool:
    """Whether the next operator is free of state and of choices of its own."""
    operator = way.remaining[0]
    return (
        not operator.callees
        and not changes_variables(way.subgraph, operator)
        and undecided_axis(way) is None
    )


def _tries_step(way: Progress) -> bool:
    try:
        way.step()
    except ConversionError:
        return False
    return True


def _live_results(start: Progress, end: Progress) -> list[int]:
    """The tensors that are computed from `start` to `end`, and are used after it."""
    used = {index for operator in end.remaining for index in operator.inputs}
    used.update(end.subgraph.outputs)
    passed = end.subgraph.operators[start.position : end.position]
    return [index for operator in passed for index in operator.outputs if index in used]


def _same_rank(a: Item, b: Item) -> bool:
    return isinstance(a, Value) and isinstance(b, Value) and a.ndim == b.ndim


def _branch(progress: Progress, axis: int, end: int, live: Sequence[int]) -> None:
    def results(is_dropped: bool) -> list[Value]:
        way = progress.fork(partial(_assuming_single, axis=axis) if is_dropped else None)
        while way.position < end:
            way.step()
        return tensors_of(way.values[index] for index in live)

    squeeze = progress.remaining[0]
    with ir.layer(squeeze.layer):
        (x,) = tensors_of([progress.value_of(squeeze.inputs[0])])
        flag = _is_single(x, axis)
        chosen = control.cond(flag, lambda: results(True), lambda: results(False)) if live else []
    progress.values.update(zip(live, chosen, strict=True))
    progress.position = end
