"""Eager operations that NumPy is slow at, on the runtime.

A run that is observed, as `verify`'s is, never comes here: its reference must be independent.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence

from edgeflow.core.frames import current
from edgeflow.core.native import Executable, one_primitive
from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Primitive, Value, parameter
from edgeflow_converter.ir.types import FLOAT32

_SLOW_IN_NUMPY = (
    p.convolution, p.weights_gradient, p.max_pool, p.max_pool_gradient, p.average_pool, p.fold,
)  # fmt: skip
# Compiling takes milliseconds, which a small operand would not win back.
_FEWEST_ELEMENTS = 4096
_MOST_KEPT = 256


class _Compiled(threading.local):
    """Each thread has its own, so that those of a parallel `map` do not take turns."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, Executable] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Graph]) -> Executable:
        if key not in self._kept:
            # Each would have a pool of its own, whose idle threads would get in the others' way.
            self._kept[key] = Executable(make(), threads=1)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        self._kept.move_to_end(key)
        return self._kept[key]


_compiled = _Compiled()


def evaluate(
    primitive: Primitive, arrays: Sequence[Array | None], attributes: Mapping[str, object]
) -> Sequence[Array]:
    """One primitive, on whichever is faster."""
    given = [x for x in arrays if x is not None]
    is_slow = primitive in _SLOW_IN_NUMPY and given[0].size >= _FEWEST_ELEMENTS
    if not is_slow or given[0].dtype != FLOAT32 or current.frame.observer:
        return primitive.evaluate(arrays, attributes)
    types = tuple(None if x is None else (x.dtype, x.shape) for x in arrays)
    key = (primitive, types, *attributes.items())
    return _compiled.get(key, lambda: one_primitive(primitive, arrays, attributes))(*given)


def may_compile_whole() -> bool:
    """Whether nothing needs to see the primitives that a composed function is made of."""
    frame = current.frame
    return not (frame.traced or frame.tapes or frame.observer or frame.interceptor)


def run_on_any_extent(key: Hashable, steps: Callable[[Value], Value], image: Array) -> Array:
    """`steps`, which `key` identifies, compiled once for images of every height and width."""

    def graph() -> Graph:
        x = parameter(image.dtype, [None] * (image.ndim - 1) + [image.shape[-1]])
        return Graph((x,), (steps(x),))

    return _compiled.get((key, image.dtype, image.ndim, image.shape[-1]), graph)(image)[0]
