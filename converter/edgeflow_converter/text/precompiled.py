"""SentencePiece's normalizer, which a tokenizer.json calls Precompiled.

Its map is a uint32 that gives the size of a trie, the trie, and replacements that each end with a
zero byte. The trie is a double array of uint32 units, in the form of the darts-clone library.

The `tokenizers` package applies the map to grapheme clusters. A cluster of up to five bytes that
starts with a key is replaced as a whole, for the shortest such key. Any other is mapped character
by character. So only short keys that hold no shorter one matter.
"""

from __future__ import annotations

import base64
import re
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
_HOLDS_VALUE = 1 << 31
# A node's children lie in one block of units.
_BLOCK = 256
_BYTES = np.arange(1, _BLOCK)

_HANGUL = re.compile("[\u1100-\u11ff\ua960-\ua97f\uac00-\ud7ff]")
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
                yield key, int(units[below]) & ~_HOLDS_VALUE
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
    # The tables hold no longer keys, and no rules for where a cluster of Hangul starts.
    if beyond := [key for key in replacements if len(key) > 2 or _HANGUL.match(key)]:
        raise ConversionError(f"a Precompiled normalizer that maps {beyond[0]!a} is not supported")
    return replacements


def _marker(character: str) -> normalizers.Normalizer:
    """It replaces a short cluster that starts with this character by "b"."""
    key = character.encode()
    units = np.zeros(_BLOCK * (len(key) + 2), "<u4")
    units[0] = _BLOCK << _OFFSET_SHIFT
    for depth, byte in enumerate(key, 1):
        place, below = (_BLOCK * depth) ^ byte, _BLOCK * (depth + 1)
        units[place] = (place ^ below) << _OFFSET_SHIFT | byte
    units[place] |= _ENDS_KEY
    units[below] = _HOLDS_VALUE
    return normalizers.Precompiled(units.nbytes.to_bytes(4, "little") + units.tobytes() + b"b\0")


def _marked(character: str, trial: str, candidates: str) -> str:
    """The candidates for which the marker replaces the last cluster of the trial."""
    trials = "\n".join(trial.format(each) for each in candidates)
    results = _marker(character).normalize_str(trials).split("\n")
    return "".join(x for x, result in zip(candidates, results, strict=True) if result[-1] == "b")


def _joined(character: str, before: str, candidates: str) -> str:
    """The candidates for which `character` joins the cluster before it, and so starts none."""
    apart = set(_marked(character, f"{before}{character}\u0301", candidates))
    return "".join(each for each in candidates if each not in apart)


def _any_number_of(members: str) -> Expression:
    return Repeat(OneOf(characters.set_of(members)), 0, None)


def _chain(part: Expression, link: Expression) -> Expression:
    return Series((part, Repeat(Series((link, part)), 1, None)))


def _indic_conjunct(candidates: str, extending: str) -> Expression:
    """Consonants with a linking mark between each two, tried out beside Devanagari's."""
    consonant, virama = "\u0915", "\u094d"
    consonants = _joined(consonant, "{}" + virama, candidates)
    linkers = _joined(consonant, consonant + "{}", extending)
    inner_marks = _any_number_of(_joined(consonant, consonant + virama + "{}", extending))
    link = Series((inner_marks, OneOf(characters.set_of(linkers)), inner_marks))
    return _chain(OneOf(characters.set_of(consonants)), link)


def _joined_emoji(extending: str) -> Expression:
    emoji, joiner = "\u203c", "\u200d"
    inner_marks = _any_number_of(_joined(emoji, emoji + "{}" + joiner, extending))
    pictures = OneOf(characters.matched_by(r"\p{Extended_Pictographic}"))
    return _chain(pictures, Series((inner_marks, literal(joiner))))


@cache
def grapheme_cluster() -> Expression:
    """As in Unicode's annex 29, without the rules for Hangul and flags, which change no result."""
    candidates = characters.characters_with_marks()[ord("\x7f") :]
    prepended, extending = _joined("a", "{}", candidates), _marked("a", "a{}", candidates)
    joining = "".join(f"\\x{{{ord(each):x}}}" for each in prepended + extending)
    control = OneOf(characters.matched_by(f"[{_CONTROLS}&&[^{joining}]]"))
    ordinary = OneOf(characters.matched_by(f"[[^{_CONTROLS}]{joining}]"))
    marks = _any_number_of(extending)
    core = Choice((_joined_emoji(extending), _indic_conjunct(candidates, extending), ordinary))
    return Choice((literal("\r\n"), control, Series((_any_number_of(prepended), core, marks))))
