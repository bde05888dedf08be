"""Random numbers from a counter-based generator. Opcodes 110 to 119."""

from __future__ import annotations

import numpy as np

from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import (
    Sizes,
)
from edgeflow_converter.ir.types import FLOAT32, INT64, Array, TensorType, Typed
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import checked_size, require, sizes_in

__all__ = ["random_uniform"]

_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)


def philox(counter: list[Array], key: tuple[int, int]) -> list[Array]:
    """Philox 4x32-10 (Salmon et al., 2011), on four uint64 arrays that hold 32-bit words."""
    for turn in range(10):
        first, second = counter[0] * np.uint64(0xD2511F53), counter[2] * np.uint64(0xCD9E8D57)
        low_key = np.uint64(key[0] + turn * 0x9E3779B9) & _LOW
        high_key = np.uint64(key[1] + turn * 0xBB67AE85) & _LOW
        counter = [
            (second >> _HALF) ^ counter[1] ^ low_key,
            second & _LOW,
            (first >> _HALF) ^ counter[3] ^ high_key,
            first & _LOW,
        ]
    return counter


def _uniform_rule(shape: Sizes, key: Typed) -> TensorType:
    """float32 in [0, 1), in steps of 2**-24. A pure function of `key`, int64 (seed, draw).

    Element i is word i % 4 of Philox, keyed by the seed, at the counter (i // 4, draw).
    """
    require(key.dtype == INT64 and key.shape == (2,), "the key must be two int64")
    return TensorType(FLOAT32, tuple(map(checked_size, sizes_in(shape, "the shape"))))


def _uniform(shape: Array, key: Array) -> Array:
    count = int(np.prod(shape))
    seed, draw = key.astype(np.uint64)
    blocks = np.arange(-(-count // 4), dtype=np.uint64)
    counter = [
        blocks & _LOW,
        blocks >> _HALF,
        *(np.full_like(blocks, w) for w in (draw & _LOW, draw >> _HALF)),
    ]
    words = np.stack(philox(counter, (int(seed & _LOW), int(seed >> _HALF))), 1).ravel()[:count]
    return np.asarray((words >> np.uint64(8)) * 2.0**-24, FLOAT32).reshape(shape.tolist())


random_uniform = Primitive(
    "random_uniform",
    110,
    _uniform_rule,
    _uniform,
    kind=Kind.GENERATOR,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
    foldable=False,
)
