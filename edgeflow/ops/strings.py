"""`tf.strings`. These run at once, in eager code and in a Dataset's `map`."""

from __future__ import annotations

import builtins
import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgeflow.core.frames import require_eager
from edgeflow.core.location import located
from edgeflow.core.shapes import as_dtype
from edgeflow.core.strings import (
    StringRewrites,
    StringTensor,
    TextLike,
    as_strings,
    each_string,
    is_text,
)
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import Axes, DTypeLike, TensorLike
from edgeflow.ops.shaping import as_axes
from edgeflow_converter.ir import Array

if TYPE_CHECKING:
    from re2 import _Regexp as Pattern

__all__ = [
    "as_string", "bytes_split", "join", "length", "lower", "reduce_join", "regex_full_match",
    "regex_replace", "split", "strip", "substr", "to_number", "unicode_decode", "unicode_split",
    "upper",
]  # fmt: skip

_GROUP_REFERENCE = re.compile(rb"\\(.?)", re.DOTALL)


def _mapped(function: Callable[[bytes], bytes], texts: TextLike) -> StringTensor:
    return StringTensor(each_string(function, as_strings(texts).array))


def _numbers(function: Callable[[bytes], object], texts: TextLike, dtype: DTypeLike) -> Tensor:
    return operand(each_string(function, as_strings(texts).array).astype(dtype))


def _one(text: TextLike, what: str) -> bytes:
    return as_strings(text).one(what)


def _known(value: TensorLike) -> Array:
    tensor = operand(value)
    if tensor.known is None:
        require_eager("making strings from a tensor")
    return tensor.array


def _decoded(text: bytes) -> str:
    return text.decode(errors="replace")


def _require_utf8(encoding: str) -> None:
    if encoding.lower() != "utf-8":
        raise ValueError(f'the encoding must be "UTF-8", not "{encoding}"')


def _counts_characters(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise ValueError(f'the unit is "BYTE" or "UTF8_CHAR", not "{unit}"')
    return unit == "UTF8_CHAR"


def lower(input: TextLike, encoding: str = "", name: str | None = None) -> StringTensor:
    """Only of ASCII letters, unless the encoding is "utf-8"."""
    if isinstance(input, StringRewrites):
        return input.then("lower", encoding)
    if not encoding:
        return _mapped(bytes.lower, input)
    _require_utf8(encoding)
    return _mapped(lambda text: _decoded(text).lower().encode(), input)


def upper(input: TextLike, encoding: str = "", name: str | None = None) -> StringTensor:
    if not encoding:
        return _mapped(bytes.upper, input)
    _require_utf8(encoding)
    return _mapped(lambda text: _decoded(text).upper().encode(), input)


def strip(input: TextLike, name: str | None = None) -> StringTensor:
    if isinstance(input, StringRewrites):
        return input.then("strip")
    return _mapped(bytes.strip, input)


def length(input: TextLike, unit: str = "BYTE", name: str | None = None) -> Tensor:
    if _counts_characters(unit):
        return _numbers(lambda text: len(_decoded(text)), input, np.int32)
    return _numbers(len, input, np.int32)


def substr(
    input: TextLike, pos: TensorLike, len: TensorLike, unit: str = "BYTE", name: str | None = None
) -> StringTensor:
    """A negative `pos` counts from the end, and a negative `len` takes all the rest."""
    by_character = _counts_characters(unit)

    def part(text: bytes, first: int, count: int) -> bytes:
        units = _decoded(text) if by_character else text
        if abs(first) > builtins.len(units):
            raise ValueError(located(f"the position {first} is outside the string {text!r:.40}"))
        kept = units[first:] if count < 0 else units[first:][:count]
        return kept.encode() if isinstance(kept, str) else kept

    return StringTensor(each_string(part, as_strings(input).array, _known(pos), _known(len)))


@functools.lru_cache(256)
def compiled_pattern(pattern: bytes) -> Pattern:
    """TensorFlow's patterns are RE2's, which differ from Python's in their classes and limits."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(located(f"{pattern!r} is not a pattern: {error}")) from None


def regex_replace(
    input: TextLike,
    pattern: TextLike,
    rewrite: TextLike,
    replace_global: bool = True,
    name: str | None = None,
) -> StringTensor:
    r"""In `rewrite`, \1 to \9 are the pattern's groups, and \0 is the whole match."""
    compiled, template = compiled_pattern(_one(pattern, "a pattern")), _one(rewrite, "a rewrite")
    if isinstance(input, StringRewrites):
        return input.then("regex_replace", _one(pattern, "a pattern"), template, replace_global)
    # Literal text at even places, and at odd ones what followed a backslash.
    pieces = _GROUP_REFERENCE.split(template)
    for escaped in pieces[1::2]:
        if escaped != b"\\" and not (escaped.isdigit() and int(escaped) <= compiled.groups):
            raise ValueError(located(f"the rewrite {template!r} names no group of the pattern"))

    def replaced(text: bytes) -> bytes:
        parts, end = [], None
        for match in compiled.finditer(text):
            # RE2 allows no empty match just after another, nor one inside a character.
            is_inside = text[match.end() : match.end() + 1] >= b"\x80" and text[match.end()] < 0xC0
            if match.start() == match.end() and (match.start() == end or is_inside):
                continue
            parts.append(text[end : match.start()])
            parts += (
                match[int(piece)] or b"" if place % 2 and piece != b"\\" else piece
                for place, piece in enumerate(pieces)
            )
            end = match.end()
            if not replace_global:
                break
        return b"".join([*parts, text[end:]])

    return _mapped(replaced, input)


def regex_full_match(input: TextLike, pattern: TextLike, name: str | None = None) -> Tensor:
    compiled = compiled_pattern(_one(pattern, "a pattern"))
    return _numbers(lambda text: compiled.fullmatch(text) is not None, input, bool)


def join(inputs: Sequence[TextLike], separator: str = "", name: str | None = None) -> StringTensor:
    between = _one(separator, "a separator")
    arrays = (as_strings(each).array for each in inputs)
    return StringTensor(each_string(lambda *parts: between.join(parts), *arrays))


def reduce_join(
    inputs: TextLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    separator: str = "",
    name: str | None = None,
) -> StringTensor:
    array, between = as_strings(inputs).array, _one(separator, "a separator")
    axes = list(reversed(range(array.ndim))) if axis is None else as_axes(axis)
    for each in axes:
        rows = np.moveaxis(array, each, -1)
        joined = np.empty(rows.shape[:-1], object)
        for place in np.ndindex(joined.shape):
            joined[place] = between.join(rows[place])
        array = np.expand_dims(joined, each)
    return StringTensor(array if keepdims else array.squeeze(tuple(axes)))


def _rows(cut: Callable[[bytes], Sequence[object]], texts: TextLike) -> Array:
    """Each string's parts along a new last axis."""
    parts = each_string(cut, as_strings(texts).array)
    lengths = {len(row) for row in parts.flat}
    if len(lengths) > 1:
        raise ValueError(
            located(
                "these strings have different numbers of parts, and there are no ragged tensors. "
                "Split one string at a time, before `padded_batch`, or use TextVectorization"
            )
        )
    rows = np.empty((*parts.shape, max(lengths, default=0)), object)
    for place in np.ndindex(parts.shape):
        rows[place] = np.array(parts[place], object)
    return rows


def split(
    input: TextLike, sep: TextLike | None = None, maxsplit: int = -1, name: str | None = None
) -> StringTensor:
    """At runs of whitespace, unless `sep` is given."""
    between = None if sep is None else _one(sep, "a separator") or None
    return StringTensor(_rows(lambda text: text.split(between, maxsplit), input))


def bytes_split(input: TextLike, name: str | None = None) -> StringTensor:
    return StringTensor(_rows(lambda text: [bytes([byte]) for byte in text], input))


def unicode_split(input: TextLike, input_encoding: str, *, name: str | None = None) -> StringTensor:
    _require_utf8(input_encoding)
    return StringTensor(_rows(lambda text: [x.encode() for x in _decoded(text)], input))


def unicode_decode(input: TextLike, input_encoding: str, *, name: str | None = None) -> Tensor:
    _require_utf8(input_encoding)
    return operand(_rows(lambda text: list(map(ord, _decoded(text))), input).astype(np.int32))


def to_number(input: TextLike, out_type: DTypeLike = np.float32, name: str | None = None) -> Tensor:
    dtype = as_dtype(out_type)

    def number(text: bytes) -> np.generic:
        try:
            if b"_" not in text:
                return dtype.type(float(text) if dtype.kind == "f" else int(text))
        except (ValueError, OverflowError):
            pass
        raise ValueError(located(f"{text!r:.40} is not a number of type {dtype.name}"))

    return _numbers(number, input, dtype)


def as_string(
    input: TensorLike | TextLike, precision: int = -1, *, name: str | None = None
) -> StringTensor:
    """Floats have six decimals, unless `precision` gives another number."""
    if is_text(input):
        return as_strings(input)  # type: ignore[arg-type]
    array = _known(input)  # type: ignore[arg-type]
    style = f".{6 if precision < 0 else precision}f" if array.dtype.kind == "f" else ""
    return StringTensor(each_string(lambda x: format(x.item(), style).lower().encode(), array))
