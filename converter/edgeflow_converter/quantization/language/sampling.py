"""Calibration text that the model writes itself, so that the user need give none."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.importers.language.composing import decoder_program
from edgeflow_converter.importers.language.decoder import Decoder
from edgeflow_converter.importers.language.stepping import compiled
from edgeflow_converter.ir import Array
from edgeflow_converter.passes import optimize
from edgeflow_converter.quantization.language.matrices import Scratch
from edgeflow_converter.serialization import write_program
from edgeflow_runtime import Interpreter

_SEED = 0


def _drawn(probabilities: Array, chances: Array) -> Array:
    """For each row, the index at which the running sum passes its chance."""
    sums = np.cumsum(probabilities, 1)
    return np.array([np.searchsorted(x, y * x[-1]) for x, y in zip(sums, chances, strict=True)])


def written_text(
    draft: Decoder, length: int, sequences: int, scratch: Scratch, advance: Callable[[], None]
) -> Array:
    """Tokens of [length, sequences], drawn with the model's own probabilities from a fixed seed.

    Each sequence starts with a random token, which leads it to a subject of its own. That comes
    after the token with which the model's texts open, if it has one.
    """
    from edgeflow_converter.text import opening_tokens  # it loads Jinja and tokenizers

    random = np.random.Generator(np.random.PCG64(_SEED))
    tokens = (random.random((length, sequences)) * draft.vocabulary_size).astype(np.int32)
    opening = opening_tokens(draft.text)[: length - 1]
    tokens[: len(opening)] = np.array(opening, np.int32)[:, None]
    softmax = compiled(lambda scores: [p.softmax(scores)], (sequences, draft.vocabulary_size))
    program = optimize(decoder_program(draft, np.dtype(np.float16), sequences))
    with tempfile.TemporaryDirectory(dir=scratch.folder) as folder:
        path = Path(folder, "draft.eflow")
        with path.open("wb") as file:
            write_program(program, file)
        model, read = Interpreter(path, cache_capacity=length), 0
        for position in range(len(opening) + 1, length):
            scores, read = model(tokens[read:position]), position
            tokens[position] = _drawn(softmax(scores), random.random(sequences))
            advance()
        del model  # Windows removes no file that is mapped
    return tokens
