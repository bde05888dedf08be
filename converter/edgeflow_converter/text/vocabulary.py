"""A tokenizer's tokens, its merges and its decoder."""

from __future__ import annotations

import numpy as np
from tokenizers import Tokenizer

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.steps import in_sequence, is_byte_level, sought_text
from edgeflow_converter.text.tables import Settings, table

# The runtime's limits.
_MOST_TOKENS = 1 << 24
_LONGEST_TOKEN = 2**16 - 1

# A byte-level vocabulary writes a byte as its Latin-1 character if that is visible, and gives the
# others the characters from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_INVISIBLE = [byte for byte in range(256) if byte not in _VISIBLE]
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE}
_BYTE_OF |= {chr(0x100 + place): byte for place, byte in enumerate(_INVISIBLE)}


def _spelling(token: str, byte_level: bool) -> bytes | None:
    """The bytes of text that a token stands for; None if no word can hold it."""
    if not byte_level:
        return token.encode()
    try:
        return bytes(map(_BYTE_OF.__getitem__, token))
    except KeyError:
        return None


def _check_model(model: Settings, byte_level: bool) -> None:
    if model["type"] != "BPE":
        raise ConversionError(f"its model is {model['type']}, and only BPE is supported")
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
        if _spelling(left + right, byte_level) is not None:
            merges.append((ids[left + right], len(left if byte_level else left.encode())))
    return merges


def compile_vocabulary(tokenizer: Tokenizer, description: Settings) -> schema.VocabularyT:
    model, byte_level = description["model"], is_byte_level(description)
    _check_model(model, byte_level)
    ids, added = model["vocab"], tokenizer.get_added_tokens_decoder()
    count = max([*ids.values(), *added], default=-1) + 1
    if not 0 < count <= _MOST_TOKENS:
        raise ConversionError(f"a vocabulary of {count:,} tokens is not supported")
    spellings, flags = [b""] * count, np.zeros(count, np.uint8)
    for token, number in ids.items():
        spelling = _spelling(token, byte_level)
        spellings[number] = spelling or token.encode()
        flags[number] = schema.TokenFlags.IN_WORDS if spelling else 0
    for number, token in added.items():
        spellings[number] = spellings[number] or sought_text(tokenizer, token).encode()
        flags[number] |= schema.TokenFlags.SPECIAL if token.special else 0
    if max(map(len, spellings)) > _LONGEST_TOKEN:
        raise ConversionError(f"a token is longer than {_LONGEST_TOKEN:,} bytes")

    fallback = range(256 if model["byte_fallback"] else 0)
    byte_tokens = [ids.get(f"<0x{byte:02X}>", -1) for byte in fallback]
    unknown = ids.get(model["unk_token"], -1)
    merges = _merges(model, byte_level, stand_ins={*byte_tokens, unknown})
    space_mark, opening = _decoder(description, byte_level)
    return table(
        schema.VocabularyT,
        spellings=np.frombuffer(b"".join(spellings), np.uint8),
        lengths=np.array(list(map(len, spellings)), np.uint16),
        flags=flags,
        algorithm=schema.Algorithm.BYTE_PAIRS if byte_level else schema.Algorithm.CHARACTER_PAIRS,
        merged=np.array([token for token, _ in merges], np.uint32),
        cuts=np.array([cut for _, cut in merges], np.uint16),
        wholeWords=model["ignore_merges"],
        byteTokens=byte_tokens,
        unknown=unknown,
        fusesUnknown=model["fuse_unk"],
        spaceMark=list(space_mark.encode()),
        opening=opening,
    )
