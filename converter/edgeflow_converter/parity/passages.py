"""The text on which a language model is verified, as passages of tokens."""

from __future__ import annotations

import os
from numbers import Integral
from pathlib import Path

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples import Files, SampleError
from edgeflow_converter.samples.text import lines_of, open_text
from edgeflow_runtime import Generator

# The reference holds the scores of a whole passage at once.
_LONGEST_PASSAGE = 512

_BUILT_IN = """\
The ferry left the island at seven, half an hour late, because a truck full of apples had stalled \
on the ramp. Nobody complained. Most of the passengers made the crossing every week, and they knew \
that the captain would make up the time once the boat had passed the lighthouse.

A girl at the window asked her grandfather why the sea was higher in the morning than it had been \
the night before. "The moon pulls on the water," he said, "and the earth turns under it. That is \
why there are two high tides a day, about 12 hours and 25 minutes apart." She thought about this \
for a while, and then wanted to know whether the moon also pulled on the tea in his cup.

To make the soup that they serve on board, cut two onions and four potatoes into small pieces, and \
cook them in butter until they are soft. Add a litre of stock, bring it to the boil, and let it \
simmer for twenty minutes. Put in the fish last, since it needs only five.

The timetable is kept by a short program:

def next_departure(now, departures):
    later = [time for time in departures if time > now]
    return min(later) if later else None
"""


def _tokens_in(path: Path, generator: Generator) -> Array:
    try:
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path))
        with open_text(path) as file:
            return np.array(generator.encode("".join(lines_of(file))), np.int32)
    except OSError as error:
        raise SampleError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, EOFError) as error:
        raise SampleError(f"cannot read {path}: {error}") from None


def _texts(inputs: object, generator: Generator) -> list[Array]:
    if inputs is None:
        return [np.array(generator.encode(_BUILT_IN), np.int32)]
    if isinstance(inputs, Files):
        if inputs != Files(inputs.paths):
            raise SampleError("the options that scale or lay out samples are not for text")
        inputs = list(inputs.paths)
    if isinstance(inputs, str | os.PathLike):
        return [_tokens_in(Path(inputs), generator)]
    if isinstance(inputs, list | tuple) and not all(isinstance(x, Integral) for x in inputs):
        return [text for each in inputs for text in _texts(each, generator)]
    return [np.asarray(inputs)]


def passages_of(inputs: object, generator: Generator, vocabulary_size: int) -> list[Array]:
    """`inputs` is a text file, tokens, a list of those, or None for a built-in text."""
    length, passages = min(_LONGEST_PASSAGE, generator.context), []
    opening = np.array(generator.encode(""), np.int32)
    for text in _texts(inputs, generator):
        is_tokens = text.dtype.kind in "iu" and text.ndim in (1, 2)
        if not is_tokens or not np.all((text >= 0) & (text < vocabulary_size)):
            raise SampleError(
                "a language model is verified on text files, or on rows of tokens from 0 to "
                f"{vocabulary_size - 1:,}"
            )
        for tokens in np.atleast_2d(text).astype(np.int32):
            passages.append(tokens[:length])
            # A model that expects a token at the start of a text is lost without it.
            step = max(length - len(opening), 1)
            for start in range(length, len(tokens), step):
                passages.append(np.concatenate([opening, tokens[start : start + step]]))
    if not (passages := [tokens for tokens in passages if len(tokens) > 1]):
        raise SampleError("the text is too short: it takes two tokens or more")
    return passages
