"""A tokenizer's tokens, its way of cutting a word into them, and its decoder."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from tokenizers import Tokenizer

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.steps import LONGEST_INSERTION, in_sequence, is_byte_level, sought_text
from edgeflow_converter.text.tables import Settings, table

# The runtime's limits.
_MOST_TOKENS = 1 << 24
_LONGEST_TOKEN = 2**16 - 1
_LONGEST_WORD = 2**31 - 1
# Unigram scores an unknown character this far below its least likely token.
_UNKNOWN_PENALTY = 10.0

# A byte-level vocabulary writes a byte as its Latin-1 character if that is visible, and gives the
# others the characters from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_INVISIBLE = [byte for byte in range(256) if byte not in _VISIBLE]
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE}
_BYTE_OF |= {chr(0x100 + place): byte for place, byte in enumerate(_INVISIBLE)}


def spelling_of(token: str, byte_level: bool) -> bytes | None:
    """The bytes of text that a token stands for; None if no word can hold it."""
    if not byte_level:
        return token.encode()
    try:
        return bytes(map(_BYTE_OF.__getitem__, token))
    except KeyError:
        return None


def _check_pair_options(model: Settings, byte_level: bool) -> None:
    for option in "dropout", "continuing_subword_prefix", "end_of_word_suffix":
        if model[option]:
            raise ConversionError(f'BPE with "{option}" is not supported')
    if byte_level and model["byte_fallback"]:
        raise ConversionError("byte-level BPE with byte fallback is not supported")
    if model["unk_token"] is not None and model["unk_token"] not in model["vocab"]:
        raise ConversionError(f"its unknown token {model['unk_token']!r} is not in its vocabulary")


def _decoder(description: Settings, byte_level: bool) -> tuple[str, int]:
    """The mark that stands for a space, and the Opening."""
    parts = in_sequence(description["decoder"])
    kinds = [part["type"] for part in parts]
    if byte_level and kinds == ["ByteLevel"]:
        return "", schema.Opening.KEPT
    if not byte_level and ("ByteFallback" in kinds) == description["model"]["byte_fallback"]:
        match [part for part in parts if part["type"] != "ByteFallback"]:
            case [{"type": "Metaspace", "replacement": mark, "prepend_scheme": scheme}]:
                kept = scheme == "never"
                return mark, schema.Opening.KEPT if kept else schema.Opening.WITHOUT_SPACE_MARKS
            case [{"type": "Replace", "pattern": {"String": mark}, "content": " "}, *rest]:
                fuse = {"type": "Fuse"}
                if rest in ([], [fuse]):
                    return mark, schema.Opening.KEPT
                if rest == [fuse, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]:
                    return mark, schema.Opening.WITHOUT_ONE_SPACE
    raise ConversionError(f"its decoder ({', '.join(kinds) or 'none'}) is not supported")


def _merges(model: Settings, byte_level: bool, stand_ins: set[int]) -> list[tuple[int, int]]:
    """In order of rank, each merge's token and the length of its first part."""
    ids = model["vocab"]
    merges = []
    for left, right in model["merges"]:
        if ids[left] in stand_ins or ids[right] in stand_ins:
            raise ConversionError(f"merging {left!r} and {right!r} is not supported")
        if spelling_of(left + right, byte_level) is not None:
            merges.append((ids[left + right], len(left if byte_level else left.encode())))
    return merges


def _byte_tokens(model: Settings, ids: Mapping[str, int]) -> list[int]:
    fallback = range(256 if model["byte_fallback"] else 0)
    return [ids.get(f"<0x{byte:02X}>", -1) for byte in fallback]


def _pair_fields(model: Settings, byte_level: bool) -> dict[str, object]:
    _check_pair_options(model, byte_level)
    byte_tokens = _byte_tokens(model, model["vocab"])
    unknown = model["vocab"].get(model["unk_token"], -1)
    merges = _merges(model, byte_level, stand_ins={*byte_tokens, unknown})
    algorithm = schema.Algorithm.BYTE_PAIRS if byte_level else schema.Algorithm.CHARACTER_PAIRS
    return {
        "algorithm": algorithm,
        "merged": np.array([token for token, _ in merges], np.uint32),
        "cuts": np.array([cut for _, cut in merges], np.uint16),
        "wholeWords": model["ignore_merges"],
        "byteTokens": byte_tokens,
        "unknown": unknown,
        "fusesUnknown": model["fuse_unk"],
    }


def _unigram_fields(model: Settings, ids: Mapping[str, int], count: int) -> dict[str, object]:
    own = np.array([score for _, score in model["vocab"]], np.float64)
    scores = np.zeros(count + 1, "<f8")
    scores[: len(own)] = own
    scores[-1] = own.min(initial=np.inf) - _UNKNOWN_PENALTY
    return {
        "algorithm": schema.Algorithm.UNIGRAM,
        "scores": scores.view(np.uint8),
        "byteTokens": _byte_tokens(model, ids),
        "unknown": -1 if model["unk_id"] is None else model["unk_id"],
        "fusesUnknown": True,
    }


def _algorithm_fields(
    model: Settings, ids: Mapping[str, int], count: int, byte_level: bool
) -> dict[str, object]:
    """The fields of the vocabulary that say how a word is cut."""
    match model["type"]:
        case "BPE":
            return _pair_fields(model, byte_level)
        case other if byte_level:
            raise ConversionError(f"ByteLevel with the model {other} is not supported")
        case "Unigram":
            return _unigram_fields(model, ids, count)
        case "WordLevel":
            unknown = ids.get(model["unk_token"], -1)
            return {"algorithm": schema.Algorithm.WORD_LEVEL, "unknown": unknown}
        case "WordPiece":
            mark = model["continuing_subword_prefix"].encode()
            if len(mark) > LONGEST_INSERTION:
                raise ConversionError('its "continuing_subword_prefix" is too long')
            return {
                "algorithm": schema.Algorithm.WORD_PIECE,
                "unknown": ids.get(model["unk_token"], -1),
                "continuationMark": list(mark),
                "longestWord": min(model["max_input_chars_per_word"], _LONGEST_WORD),
            }
        case other:
            raise ConversionError(f"its model is {other}, which is not supported")


def decoding_fields(description: Settings) -> dict[str, object]:
    """The further fields of a vocabulary whose tokens are turned back into text."""
    kind = description["model"]["type"]
    if kind != "BPE":
        raise ConversionError(f"its model is {kind}, and only BPE is supported for writing text")
    space_mark, opening = _decoder(description, is_byte_level(description))
    return {"spaceMark": list(space_mark.encode()), "opening": opening}


def compile_vocabulary(
    tokenizer: Tokenizer, description: Settings, **fields: object
) -> schema.VocabularyT:
    model, byte_level = description["model"], is_byte_level(description)
    ids = tokenizer.get_vocab(with_added_tokens=False)
    if len(set(ids.values())) < len(ids):
        raise ConversionError("two of its tokens have the same id")
    added = tokenizer.get_added_tokens_decoder()
    count = max([*ids.values(), *added], default=-1) + 1
    if not 0 < count <= _MOST_TOKENS:
        raise ConversionError(f"a vocabulary of {count:,} tokens is not supported")
    spellings, flags = [b""] * count, bytearray(count)
    for token, number in ids.items():
        spelling = spelling_of(token, byte_level)
        spellings[number] = spelling or token.encode()
        flags[number] = schema.TokenFlags.IN_WORDS if spelling else 0
    for number, added_token in added.items():
        spellings[number] = spellings[number] or sought_text(tokenizer, added_token).encode()
        flags[number] |= schema.TokenFlags.SPECIAL if added_token.special else 0
    if max(map(len, spellings)) > _LONGEST_TOKEN:
        raise ConversionError(f"a token is longer than {_LONGEST_TOKEN:,} bytes")

    return table(
        schema.VocabularyT,
        spellings=np.frombuffer(b"".join(spellings), np.uint8),
        lengths=np.array(list(map(len, spellings)), np.uint16),
        flags=np.frombuffer(flags, np.uint8),
        **_algorithm_fields(model, ids, count, byte_level),
        **fields,
    )
