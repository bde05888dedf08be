"""A TextVectorization layer as a tokenizer, which the converter compiles into tables."""

from __future__ import annotations

import functools
import re
import string
from collections.abc import Iterator

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from edgeflow.core.strings import StringRewrites
from edgeflow.keras.layers.text.vectorization import LOWERING, STRIPPING, TextVectorization
from edgeflow.ops.strings import compiled_pattern
from edgeflow_converter.text import expressions

# Keras knows only ASCII's white space, punctuation and capitals.
_SPACES = r"[\t-\r ]+"
_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_ANY_CHARACTER = r"[\x{0}-\x{10ffff}]"
_END = f"(?!{_ANY_CHARACTER})"

# One piece of an RE2 pattern. Flags, `^` and `\b` are none of these.
_PIECE = re.compile(
    r"""
    (?P<structure> \(\?: | \((?!\?) | [)|?*+] | \{\d+(?:,\d*)?\} )
    | (?P<end> \$ | \\z )
    | (?P<set> \. | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]
        | \\(?:[dDsSwWafnrtv] | [pPx]\{[^}]*\} | [pP]\w | x\w\w) )
    | \\(?P<escaped> [^0-9A-Za-z] )
    | (?P<plain> [^\\^(\[] )
    """,
    re.VERBOSE | re.DOTALL,
)


@functools.cache
def _all_characters() -> bytes:
    return "".join(map(chr, range(0x110000))).encode(errors="ignore")  # but for the surrogates


def _code(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"


def _spelled_out(members: str) -> str:
    r"""A set as ranges, found by RE2 itself. Its \w, \s and \d are not the tokenizer's."""
    matches = compiled_pattern(f"{members}+".encode()).finditer(_all_characters())
    runs = (match[0].decode() for match in matches)
    return "[" + "".join(f"{_code(run[0])}-{_code(run[-1])}" for run in runs) + "]"


def _translated(pattern: str) -> str:
    """An RE2 pattern in the syntax of a tokenizer."""
    pieces, place = [], 0
    while place < len(pattern):
        if not (found := _PIECE.match(pattern, place)):
            raise ValueError(f"a tokenizer has no {pattern[place:][:4]!r}, as in {pattern!r}")
        if found["set"]:
            pieces.append(_spelled_out(found[0]))
        elif found["end"]:
            pieces.append(_END)
        else:
            pieces.append(found["structure"] or _code(found["escaped"] or found["plain"]))
        place = found.end()
    if expressions.can_be_empty(expressions.parse("".join(pieces))):
        raise ValueError(f"the pattern {pattern!r} can match an empty text")
    return "".join(pieces)


def _ascii_lower_case() -> Iterator[normalizers.Normalizer]:
    return (normalizers.Replace(capital, capital.lower()) for capital in string.ascii_uppercase)


def _recorded(layer: TextVectorization) -> StringRewrites:
    advice = (
        "its standardize may only chain strings.lower, strings.strip and strings.regex_replace, "
        "since a tokenizer must repeat it"
    )
    assert callable(layer.standardize)
    try:
        result: object = layer.standardize(StringRewrites())  # type: ignore[arg-type]
    except (TypeError, AttributeError, ValueError) as error:
        raise ValueError(advice) from error
    if not isinstance(result, StringRewrites):
        raise ValueError(advice)
    return result


def _normalizers(layer: TextVectorization) -> Iterator[normalizers.Normalizer]:
    if layer.standardize in LOWERING:
        yield from _ascii_lower_case()
    if layer.standardize in STRIPPING:
        yield normalizers.Replace(Regex(_PUNCTUATION), "")
    steps = _recorded(layer).steps if callable(layer.standardize) else ()
    for place, step in enumerate(steps, 1):
        match step:
            case ("lower", ""):
                yield from _ascii_lower_case()
            case ("lower", _):
                raise ValueError("a tokenizer lowers some letters otherwise than encoding='utf-8'")
            case ("strip",):
                if place < len(steps) or layer.split != "whitespace":
                    raise ValueError("strings.strip must come last, before a split at white space")
            case ("regex_replace", bytes(pattern), bytes(rewrite), everywhere):
                if b"\\" in rewrite or not everywhere:
                    raise ValueError(
                        f"a tokenizer replaces every match of {pattern.decode()!r} by one fixed "
                        "text, so it has no groups in a rewrite, and no replace_global=False"
                    )
                yield normalizers.Replace(Regex(_translated(pattern.decode())), rewrite.decode())


def tokenizer_json(layer: TextVectorization) -> str:
    """Its ids are those of the mode "int": 0 pads, and 1 stands for an unknown token."""
    if layer._widths != (1,):
        raise ValueError("a tokenizer makes no ngrams")
    if not (tokens := layer.get_vocabulary(include_special_tokens=False)):
        raise ValueError("it has no vocabulary: give one, or call adapt")
    if layer.split == "whitespace":
        split = pre_tokenizers.Split(Regex(_SPACES), "removed")
    elif layer.split == "character":
        split = pre_tokenizers.Split(Regex(_ANY_CHARACTER), "isolated")
    else:
        raise ValueError('a tokenizer needs the split "whitespace" or "character"')
    if "[UNK]" in tokens:
        raise ValueError('its vocabulary has "[UNK]" among its words')
    ids = {str(token): place for place, token in enumerate(["", "[UNK]", *tokens])}
    tokenizer = Tokenizer(models.WordLevel(ids, "[UNK]"))
    tokenizer.normalizer = normalizers.Sequence(list(_normalizers(layer)))
    tokenizer.pre_tokenizer = split
    return str(tokenizer.to_str())
