"""SentencePiece's normalizer, which a tokenizer.json calls Precompiled.

Its map is a uint32 that gives the size of a trie, the trie, and replacements that each end with a
zero byte. The trie is a double array of uint32 units, in the form of the darts-clone library.

The `tokenizers` package applies the map to grapheme clusters. A cluster of up to five bytes that
starts with a key is replaced as a whole, for the shortest such key. Any other is mapped character
by character. So only short keys that hold no shorter one matter.
"""

from __future__ import annotations

import base64
from collections.abc import Iterator
from functools import cache

import numpy as np
from tokenizers import normalizers

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array
from edgeflow_converter.text import characters
from edgeflow_converter.text.expressions import (
    Choice,
    Expression,
    OneOf,
    Repeat,
    Series,
    literal,
)

_LONGEST_KEY = 5
# Far above any published map. Nodes may be shared, so a damaged trie could have 255**5 keys.
_MOST_NODES = 1 << 17
# The parts of a unit. One that holds a value has the top bit set, so that no byte is its label.
_LABEL = 0x800000FF
_ENDS_KEY = 1 << 8
_HAS_LONG_OFFSET = 1 << 9
_OFFSET_SHIFT = 10
_VALUE = 0x7FFFFFFF
_BYTES = np.arange(1, 256)

_CONTROLS = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]"


def _offset(unit: int) -> int:
    return unit >> _OFFSET_SHIFT << (8 if unit & _HAS_LONG_OFFSET else 0)


def _shortest_keys(units: Array) -> Iterator[tuple[bytes, int]]:
    """Each key with the place of its replacement."""
    nodes = [(b"", _offset(int(units[0])))]
    for start, base in nodes:  # which grows as the trie is walked
        if len(nodes) > _MOST_NODES:
            raise ValueError("too many keys")
        for byte in _BYTES[units[base ^ _BYTES] & _LABEL == _BYTES].tolist():
            key, unit = start + bytes([byte]), int(units[base ^ byte])
            below = base ^ byte ^ _offset(unit)
            if unit & _ENDS_KEY:
                yield key, int(units[below]) & _VALUE
            elif len(key) < _LONGEST_KEY:
                nodes.append((key, below))


def read_precompiled(charsmap: str) -> dict[str, str]:
    """The replacements for single characters and for pairs."""
    stored = base64.b64decode(charsmap)
    trie_size = int.from_bytes(stored[:4], "little")
    texts, replacements = stored[4 + trie_size :], {}
    try:
        for key, place in _shortest_keys(np.frombuffer(stored, "<u4", trie_size // 4, offset=4)):
            replacements[key.decode()] = texts[place : texts.index(0, place)].decode()
    except (ValueError, IndexError):
        raise ConversionError("the map of its Precompiled normalizer is damaged") from None
    if longer := [key for key in replacements if len(key) > 2]:
        raise ConversionError(f"a Precompiled normalizer that maps {longer[0]!a} is not supported")
    return replacements


def _marker() -> normalizers.Normalizer:
    """It replaces a short cluster that starts with "a" by "b"."""
    units = np.zeros(1024, "<u4")
    place, value_place = 256 ^ ord("a"), 512
    units[0] = 256 << _OFFSET_SHIFT
    units[place] = (place ^ value_place) << _OFFSET_SHIFT | _ENDS_KEY | ord("a")
    units[value_place] = _VALUE + 1
    return normalizers.Precompiled(units.nbytes.to_bytes(4, "little") + units.tobytes() + b"b\0")


@cache
def _joining_characters() -> tuple[str, str]:
    """Those that join the next character's cluster, and those that join the previous one's."""
    candidates = characters.characters_with_marks()[ord("\x7f") :]

    def changed(trials: list[str]) -> list[str]:
        results: list[str] = _marker().normalize_str("\n".join(trials)).split("\n")
        return results

    # The accent is lost with its "a", unless the candidate makes that cluster start otherwise.
    before = changed([each + "a\u0301" for each in candidates])
    after = changed(["a" + each for each in candidates])
    return (
        "".join(x for x, result in zip(candidates, before, strict=True) if result[-1] != "b"),
        "".join(x for x, result in zip(candidates, after, strict=True) if result == "b"),
    )


def grapheme_cluster() -> Expression:
    """As in Unicode's annex 29, without three rules that only join parts of three bytes or more.

    Those are for Hangul syllables, flags and Indic conjuncts.
    """
    prepended, extending = _joining_characters()
    joining = "".join(f"\\x{{{ord(each):x}}}" for each in prepended + extending)
    control = OneOf(characters.matched_by(f"[{_CONTROLS}&&[^{joining}]]"))
    ordinary = OneOf(characters.matched_by(f"[[^{_CONTROLS}]{joining}]"))
    marks = Repeat(OneOf(characters.set_of(extending)), 0, None)
    picture = OneOf(characters.matched_by(r"\p{Extended_Pictographic}"))
    joined_picture = Series((marks, literal("\u200d"), picture))
    pictures = Series((picture, Repeat(joined_picture, 1, None)))
    openers = Repeat(OneOf(characters.set_of(prepended)), 0, None)
    return Choice(
        (literal("\r\n"), control, Series((openers, Choice((pictures, ordinary)), marks)))
    )
