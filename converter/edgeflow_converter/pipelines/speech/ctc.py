"""The steps after a network that was trained with connectionist temporal classification.

The graph picks each frame's best token. The runtime then merges repeats and spells the tokens.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, constant
from edgeflow_converter.ir.task import Answer
from edgeflow_converter.ir.transcription import CtcDecoding, Transcription
from edgeflow_converter.pipelines.classification import chosen_output
from edgeflow_converter.pipelines.speech.audio import FIXED_SECONDS, SOUNDING_SHARE

# A network's memory grows with the length of its sound, and its attention's time with the square.
LONGEST_SECONDS = 60.0
WINDOW_SECONDS = 30.0


@dataclass(frozen=True)
class Ctc:
    """`vocabulary` has the text of each token, and `blank` is the one that has none.

    `word_delimiter` stands for a space. `replacements` shorten the finished text, in their order.
    """

    vocabulary: Sequence[str]
    blank: int = 0
    word_delimiter: str | None = None
    replacements: Mapping[str, str] | None = None
    output: str | None = None
    answer: ClassVar[Answer] = Answer.TRANSCRIPT

    def __post_init__(self) -> None:
        count = len(self.vocabulary)
        if not -count <= self.blank < count:
            raise ConversionError(f"blank is {self.blank}, but there are {count} tokens")
        delimiter = self.word_delimiter
        if delimiter is not None and not any(delimiter and delimiter in x for x in self.vocabulary):
            raise ConversionError(f"the word_delimiter {delimiter!r} is in none of the tokens")
        for old, new in (self.replacements or {}).items():
            if len(new.encode()) > len(old.encode()) or not old or "\0" in old + new:
                raise ConversionError(f"{old!r} cannot be replaced by {new!r}, only by less text")

    def apply(self, results: Mapping[str, Value], context: Mapping[str, Value]) -> dict[str, Value]:
        scores = chosen_output(results, self.output)
        count = len(self.vocabulary)
        if scores.ndim not in (2, 3) or scores.shape[-1] != count:
            raise ConversionError(
                f"the output has the shape {list(scores.shape)}, which is not a score for each of "
                f"{count} tokens in each frame"
            )
        tokens = reductions.argmax(arrays.reshape(scores, [-1, count]))
        if SOUNDING_SHARE in context:
            frames = arrays.cast(constant(arrays.size(tokens, 0)), np.float64)
            sounding = arrays.cast(p.ceil(frames * context[SOUNDING_SHARE]), np.int64)
            tokens = arrays.slice_axis(tokens, 0, 0, sounding)
        return {"tokens": arrays.cast(tokens, np.int32)}

    def transcription(self, context: Mapping[str, Value]) -> Transcription:
        """What the runtime needs beside the graph."""
        texts = list(self.vocabulary)
        if self.word_delimiter:
            texts = [text.replace(self.word_delimiter, " ") for text in texts]
        texts[self.blank] = ""
        longest, window = LONGEST_SECONDS, WINDOW_SECONDS
        if FIXED_SECONDS in context:
            longest = window = float(np.asarray(context[FIXED_SECONDS].array))
        return Transcription(
            spellings=tuple(text.encode() for text in texts),
            decoding=CtcDecoding(longest, window),
            replacements=tuple((self.replacements or {}).items()),
        )


def ctc_steps(
    labels: Sequence[str] | None,
    *,
    blank: int = 0,
    word_delimiter: str | None = None,
    output: str | None = None,
) -> Ctc:
    """From a user's options. The model's labels are the texts of its tokens."""
    if not labels:
        raise ConversionError(
            "speech recognition needs the text of each token, in order: give labels= (--labels)"
        )
    return Ctc(tuple(labels), blank, word_delimiter, output=output)
