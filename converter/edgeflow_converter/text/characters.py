"""Sets of characters, and Unicode's normal forms.

Python, the regular expressions of `tokenizers` and its normalizers each know another version of
Unicode. A model was trained on what `tokenizers` does, so that package is asked about each fact.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from tokenizers import Regex, normalizers, pre_tokenizers

from edgeflow_converter.ir import Array
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.tables import code_points, table

# Rising bounds: the characters from the first up to the second, the third up to the fourth...
CharacterSet: TypeAlias = tuple[int, ...]

END_OF_UNICODE = 0x110000
# The first two planes hold every digit, every mark that is reordered, and every letter with a case.
_END_OF_SCRIPTS = 0x20000
_END_OF_BASIC_PLANE = 0x10000
_END_OF_IDEOGRAPHS = 0x40000
# Beyond the scripts, the only marks are among the tags and variation selectors.
_SELECTORS = range(0xE0000, 0xE1000)
_SURROGATES = range(0xD800, 0xE000)
_HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
# It has the highest combining class, so normalizing moves every other mark in front of it.
_LAST_MARK = "\u0345"


@cache
def _characters_below(end: int) -> str:
    points = np.r_[: _SURROGATES.start, _SURROGATES.stop : end]
    return points.astype(np.uint32).tobytes().decode("utf-32-le")


def characters_with_marks() -> str:
    """A part of Unicode that holds all of its marks."""
    return _characters_below(_END_OF_SCRIPTS) + "".join(map(chr, _SELECTORS))


def _bounds(is_member: Array) -> CharacterSet:
    return tuple(np.flatnonzero(np.diff(is_member, prepend=False, append=False)).tolist())


def set_of(characters: Iterable[str]) -> CharacterSet:
    points = code_points("".join(characters))
    is_member = np.zeros(int(points.max(initial=0)) + 1, bool)
    is_member[points] = True
    return _bounds(is_member)


@cache
def matched_by(expression: str, end: int = END_OF_UNICODE) -> CharacterSet:
    """The characters below `end` that an expression for one character matches."""
    remover = normalizers.Replace(Regex(f"(?:{expression})+"), "")
    is_member = np.ones(end, bool)
    is_member[code_points(remover.normalize_str(_characters_below(end)))] = False
    return _bounds(is_member)


def in_either_case(character: str) -> CharacterSet:
    return matched_by(f"(?i:\\x{{{ord(character):x}}})", _END_OF_SCRIPTS)


def removed_by(change: Callable[[str], str], candidates: str | None = None) -> CharacterSet:
    """The characters that are no longer there after the change."""
    candidates = candidates or _characters_below(END_OF_UNICODE)
    is_member = np.zeros(END_OF_UNICODE, bool)
    is_member[code_points(candidates)] = True
    is_member[code_points(change(candidates))] = False
    return _bounds(is_member)


def _bert_normalizer(only: str) -> normalizers.Normalizer:
    options = "clean_text", "handle_chinese_chars", "strip_accents", "lowercase"
    return normalizers.BertNormalizer(**{option: option == only for option in options})


@cache
def cleaned(kind: str) -> tuple[CharacterSet, CharacterSet]:
    """What "BertNormalizer" or "Nmt" turns into a space, and all that it does not keep."""
    change = (normalizers.Nmt() if kind == "Nmt" else _bert_normalizer("clean_text")).normalize_str
    spaces = (each for each in _characters_below(_END_OF_BASIC_PLANE) if change(each) == " ")
    return set_of(spaces), removed_by(change)


@cache
def chinese() -> CharacterSet:
    """Those that BERT puts spaces around."""
    candidates = _characters_below(_END_OF_IDEOGRAPHS).replace(" ", "")
    parts = _bert_normalizer("handle_chinese_chars").normalize_str(candidates).split(" ")
    return set_of(parts[1::2])


@cache
def bert_accents() -> CharacterSet:
    """Those that BERT removes after NFD."""
    decomposed = normalizers.NFD().normalize_str(characters_with_marks())
    return removed_by(_bert_normalizer("strip_accents").normalize_str, decomposed)


@cache
def accents() -> CharacterSet:
    return removed_by(normalizers.StripAccents().normalize_str, characters_with_marks())


@cache
def punctuation() -> CharacterSet:
    def without_punctuation(text: str) -> str:
        return "".join(x for x, _ in pre_tokenizers.Punctuation("removed").pre_tokenize_str(text))

    return removed_by(without_punctuation, _characters_below(_END_OF_SCRIPTS))


@cache
def words_and_symbols() -> tuple[CharacterSet, CharacterSet]:
    """The two kinds of character whose runs the Whitespace pre-tokenizer keeps."""
    cut = pre_tokenizers.Whitespace().pre_tokenize_str
    runs = [run for run, _ in cut(_characters_below(END_OF_UNICODE))]
    is_word = {run: len(cut("a" + run[0])) == 1 for run in runs}
    return set_of(x for x in runs if is_word[x]), set_of(x for x in runs if not is_word[x])


@cache
def lower_case() -> dict[str, str]:
    """Each character that has another lower case. None depends on its neighbours."""
    candidates = _characters_below(_END_OF_SCRIPTS)[1:]
    lowered = normalizers.Lowercase().normalize_str("\0".join(candidates)).split("\0")
    return {old: new for old, new in zip(candidates, lowered, strict=True) if old != new}


@cache
def digits() -> CharacterSet:
    runs = pre_tokenizers.Digits().pre_tokenize_str(_characters_below(_END_OF_SCRIPTS))
    return set_of(run for run, _ in runs[1::2])


def white_space() -> CharacterSet:
    return matched_by(r"\s", _END_OF_SCRIPTS)


def word_characters() -> CharacterSet:
    return matched_by(r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}]")


@cache
def python_spaces() -> str:
    """What `str.strip`, and so Jinja's `trim`, takes off."""
    return "".join(filter(str.isspace, _characters_below(_END_OF_SCRIPTS)))


def _compositions(characters: Iterable[str]) -> list[tuple[int, int, int]]:
    """Each pair that composes, with its result."""
    compose, found = normalizers.NFC().normalize_str, []
    for character in characters:
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and not parts[0].startswith("<"):
            first, second = (int(part, 16) for part in parts)
            if compose(chr(first) + chr(second)) == character:
                found.append((first, second, ord(character)))
    return sorted(found)


@cache
def normal_form(name: str) -> schema.NormalFormT:
    """The tables of NFC, NFD, NFKC or NFKD."""
    decompose = (normalizers.NFKD() if "K" in name else normalizers.NFD()).normalize_str
    expansions = {
        character: expansion
        for character in filter(unicodedata.decomposition, _characters_below(END_OF_UNICODE))
        if ord(character) not in _HANGUL_SYLLABLES
        and (expansion := decompose(character)) != character
    }
    marks = [
        mark
        for mark in filter(unicodedata.combining, _characters_below(_END_OF_SCRIPTS))
        if decompose(_LAST_MARK + mark).endswith(_LAST_MARK)
    ]
    pairs = _compositions(expansions) if name.endswith("C") else []
    return table(
        schema.NormalFormT,
        decomposed=code_points("".join(expansions)),
        ends=list(accumulate(map(len, expansions.values()))),
        expansions=code_points("".join(expansions.values())),
        marks=code_points("".join(marks)),
        markClasses=list(map(unicodedata.combining, marks)),
        firsts=[first for first, _, _ in pairs],
        seconds=[second for _, second, _ in pairs],
        composites=[composite for _, _, composite in pairs],
    )
