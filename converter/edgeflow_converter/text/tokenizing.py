"""A whole tokenizer as text tables, for a language model or for a pipeline."""

from __future__ import annotations

import json
from dataclasses import dataclass

from tokenizers import Tokenizer, models, normalizers

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import TextTables
from edgeflow_converter.text import characters
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.steps import compile_steps
from edgeflow_converter.text.tables import code_points, packed, table
from edgeflow_converter.text.vocabulary import compile_vocabulary, decoding_fields

_LONGEST_CONTEXT = 2**31 - 1


@dataclass(frozen=True)
class Frame:
    """What a post-processor puts before one text and after it, and the type ids that it gives."""

    before: list[int]
    after: list[int]
    type_ids: frozenset[int]


def frame_of(tokenizer: Tokenizer) -> Frame:
    encoding = Tokenizer(models.WordLevel({"text": 0}, "text")).encode("text")
    if tokenizer.post_processor:
        encoding = tokenizer.post_processor.process(encoding)
    own = [place for place, special in enumerate(encoding.special_tokens_mask) if not special]
    if len(own) != 1:
        raise ConversionError("a post-processor that drops or repeats the text is not supported")
    return Frame(encoding.ids[: own[0]], encoding.ids[own[0] + 1 :], frozenset(encoding.type_ids))


def _lowest_version(steps: list[schema.StepT], decodes: bool) -> int:
    """A language model that needs nothing new still opens in a runtime that reads version 1."""
    return 1 if decodes and all(step.action <= schema.Action.SPLIT for step in steps) else 2


def compile_tokenizer(tokenizer: Tokenizer, longest_context: int, *, decodes: bool) -> schema.TextT:
    """Its own padding and truncation shape batches for training, and are not stored."""
    # Written out again, it has today's form of every part, with the defaults filled in.
    description = json.loads(tokenizer.to_str())
    try:
        decoding = decoding_fields(description) if decodes else {}
        vocabulary = compile_vocabulary(tokenizer, description, **decoding)
        steps = compile_steps(tokenizer, description)
        frame = frame_of(tokenizer)
        if max(frame.before + frame.after, default=0) >= len(vocabulary.lengths):
            raise ConversionError("its post-processor adds a token that is not in its vocabulary")
    except ConversionError as error:
        raise ConversionError(f"cannot convert tokenizer.json: {error}") from None
    needs_words = any(token["single_word"] for token in description["added_tokens"])
    return table(
        schema.TextT,
        version=_lowest_version(steps, decodes),
        vocabulary=vocabulary,
        steps=steps,
        spaces=characters.white_space(),
        wordCharacters=characters.word_characters() if needs_words else None,
        tokensBefore=frame.before,
        tokensAfter=frame.after,
        longestContext=min(longest_context, _LONGEST_CONTEXT),
        encodesOnly=not decodes,
    )


def lower_case_first(tokenizer: Tokenizer) -> None:
    """As sentence-transformers does for `do_lower_case`."""
    own = [tokenizer.normalizer] if tokenizer.normalizer else []
    tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])


def compile_encoder(
    tokenizer: Tokenizer, *, max_length: int, prefix: str, truncates_left: bool, may_be_empty: bool
) -> TextTables:
    """The tables of a pipeline that takes text."""
    text = compile_tokenizer(tokenizer, max_length, decodes=False)
    special = len(text.tokensBefore) + len(text.tokensAfter)
    if max_length <= special:
        raise ConversionError(
            f"a longest length of {max_length} leaves no room beside {special} special tokens"
        )
    text.chat = table(schema.ChatT, refusal="it does not write text")
    text.sampling = table(schema.SamplingT)
    text.prefix = code_points(prefix).tolist()
    text.truncatesLeft = truncates_left
    text.mayBeEmpty = may_be_empty
    return packed(text)
