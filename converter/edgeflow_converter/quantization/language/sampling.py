"""Calibration text that the model writes itself, so that the user need give none."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.base.progress import stage
from edgeflow_converter.importers.language.composing import decoder_program
from edgeflow_converter.importers.language.decoder import Decoder
from edgeflow_converter.importers.language.stepping import compiled
from edgeflow_converter.ir import Array
from edgeflow_converter.passes import optimize
from edgeflow_converter.quantization.language.matrices import Scratch
from edgeflow_converter.serialization import write_program
from edgeflow_runtime import Interpreter

_SEED = 0
_LENGTH = 256
# So many are written at once. More would be faster, but their caches would outgrow the weights.
_SEQUENCES = 16
_ROUNDS = 2


def _drawn(probabilities: Array, chances: Array) -> Array:
    """For each row, the index at which the running sum passes its chance."""
    sums = np.cumsum(probabilities, 1)
    return np.array([np.searchsorted(x, y * x[-1]) for x, y in zip(sums, chances, strict=True)])


def _passages(
    model: Interpreter, opening: list[int], chances: Array, advance: Callable[[], None]
) -> Array:
    """A token for each chance of [length, sequences]."""
    (scores,) = model.outputs
    softmax = compiled(lambda x: [p.softmax(x)], ("sequences", "vocabulary"))
    tokens = (chances * scores.shape[-1]).astype(np.int32)
    tokens[: len(opening)] = np.array(opening, np.int32)[:, None]
    model.reset_state()
    read = 0
    for position in range(len(opening) + 1, len(tokens)):
        tokens[position] = _drawn(softmax(model(tokens[read:position])), chances[position])
        read = position
        advance()
    return tokens


def written_text(draft: Decoder, scratch: Scratch) -> Array:
    """Tokens of [length, sequences], drawn with the model's own probabilities from a fixed seed.

    Each sequence starts with a random token, which leads it to a subject of its own. That comes
    after the token with which the model's texts open, if it has one.
    """
    from edgeflow_converter.text import opening_tokens  # it loads Jinja and tokenizers

    length = min(_LENGTH, draft.longest_context)
    opening = opening_tokens(draft.text)[: length - 1]
    chances = np.random.Generator(np.random.PCG64(_SEED)).random((_ROUNDS, length, _SEQUENCES))
    with (
        stage("writing calibration text", _ROUNDS * length) as advance,
        tempfile.TemporaryDirectory(dir=scratch.folder, ignore_cleanup_errors=True) as folder,
    ):
        path = Path(folder, "draft.eflow")
        with path.open("wb") as file:
            write_program(optimize(decoder_program(draft, np.dtype(np.float16), _SEQUENCES)), file)
        model = Interpreter(path, cache_capacity=length)
        tokens = np.hstack([_passages(model, opening, each, advance) for each in chances])
        del model  # Windows removes no file that is mapped
    return tokens
