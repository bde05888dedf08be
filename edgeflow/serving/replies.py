"""Writing replies that hold arrays, in little more memory than the replies themselves take."""

from __future__ import annotations

import io
import json
import math
import re
from collections.abc import Iterator, Mapping

import numpy as np
from starlette.responses import Response

from edgeflow_converter.ir import Array

# Python's lists of numbers are several times their text, so arrays are written in slices.
_MOST_VALUES_IN_A_SLICE = 1 << 16
# A float's digits and its comma, on average.
_JSON_BYTES_PER_VALUE = 20
_NOT_FINITE = re.compile("NaN|-?Infinity")
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def expected_bytes(results: Mapping[str, Array], in_binary: Mapping[str, bool]) -> int:
    """About the size of a reply with the outputs that `in_binary` names."""
    return sum(
        results[name].nbytes if binary else _written_values(results[name]) * _JSON_BYTES_PER_VALUE
        for name, binary in in_binary.items()
    )


def to_json(content: object, *, strict: bool = True) -> bytes:
    """`content` may hold arrays, and iterators in place of lists.

    JSON has no NaN or infinity, so they become the strings "NaN", "Infinity" and "-Infinity".
    Without `strict` they are those words unquoted, as TensorFlow Serving writes them.
    """
    text = io.BytesIO()
    text.writelines(piece.encode() for piece in _pieces(content, strict))
    return text.getvalue()


def json_reply(content: object, status: int = 200, *, strict: bool = True) -> Response:
    return Response(to_json(content, strict=strict), status, media_type="application/json")


def refusal_reply(content: object, status: int) -> Response:
    reply = json_reply(content, status)
    if status == 503:
        reply.headers["Retry-After"] = "1"
    return reply


def _written_values(array: Array) -> int:
    """An empty row counts as one, since it is written as []."""
    return math.prod(array.shape[: array.shape.index(0)]) if not array.size else array.size


def _pieces(content: object, strict: bool) -> Iterator[str]:
    if isinstance(content, np.ndarray | np.generic):
        yield from _array_pieces(np.asarray(content), strict)
    elif isinstance(content, dict):
        yield "{"
        for place, (key, value) in enumerate(content.items()):
            yield f"{',' if place else ''}{_ENCODER.encode(key)}:"
            yield from _pieces(value, strict)
        yield "}"
    elif isinstance(content, list | Iterator):
        yield "["
        for place, value in enumerate(content):
            yield "," if place else ""
            yield from _pieces(value, strict)
        yield "]"
    else:
        yield _ENCODER.encode(content)


def _array_pieces(array: Array, strict: bool) -> Iterator[str]:
    if _written_values(array) <= _MOST_VALUES_IN_A_SLICE:
        yield _array_text(array, strict)
        return
    rows_in_a_slice = _MOST_VALUES_IN_A_SLICE // max(1, _written_values(array[0]))
    if not rows_in_a_slice:
        yield from _pieces(iter(array), strict)
        return
    for start in range(0, len(array), rows_in_a_slice):
        rows = _array_text(array[start : start + rows_in_a_slice], strict)
        yield ("," if start else "[") + rows[1:-1]
    yield "]"


def _array_text(array: Array, strict: bool) -> str:
    text = _ENCODER.encode(array.tolist())
    return _NOT_FINITE.sub(r'"\g<0>"', text) if strict and not np.isfinite(array).all() else text
