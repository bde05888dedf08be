"""Printing that happens on every run of a traced function, not only while it is traced."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Sequence
from typing import TextIO

import numpy as np

from edgeflow.core import nest
from edgeflow.core.exchange import effect
from edgeflow.core.strings import StringTensor, each_string
from edgeflow.core.tensor import Tensor
from edgeflow_converter.ir import Array


def _text(item: object) -> object:
    if not isinstance(item, StringTensor):
        return item
    return each_string(lambda text: text.decode(errors="replace"), item.array)


def print(
    *inputs: object,
    output_stream: TextIO | None = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> None:
    """To standard error by default. Long axes show `summarize` items at each end; all for -1."""

    def show(arrays: Sequence[Array]) -> None:
        given = iter(arrays)
        plain = nest.map_structure(
            lambda x: next(given) if isinstance(x, Tensor) else _text(x), inputs
        )
        most = sys.maxsize if summarize < 0 else 2 * summarize
        with np.printoptions(threshold=most, edgeitems=max(summarize, 1)):
            builtins.print(*plain, sep=sep, end=end, file=output_stream or sys.stderr)

    effect(show, [x for x in nest.flatten(inputs) if isinstance(x, Tensor)])
