"""One conversation, which every binding and processor must hold to the same bytes.

A program under test is started as `PROGRAM FOLDER THREADS PIECE`. FOLDER holds `model.eflow`,
`prompt.txt` and `given.state`, and the program writes what `converse` returns as files there.
The programs are runtime/tests/converse.c, tests/devices/Converse.java and tests/web/converse.mjs.
"""

import functools
import tempfile
from pathlib import Path

import numpy as np

import edgeflow as ef
from support.language_models import CONFIGS, random_tensors, write_language_model

# Gemma 2 adds a sliding window and soft caps, and GPT-2 learned positions and layer norms.
MODELS = [
    ("llama", "int4"),
    ("llama", "dynamic"),
    ("llama", None),
    ("gemma2", None),
    ("gpt2", None),
]
# A token is a byte, so this reaches over several of attention's tiles.
PROMPT = "Où est la gare? 駅はどこですか 🚉 <|im_end|>\0 " * 5
SAMPLING = {
    "max_tokens": 40,
    "temperature": 1.5,
    "top_k": 100,
    "top_p": 0.95,
    "min_p": 0.01,
    "repetition_penalty": 1.1,
    "seed": 7,
}
NEXT_TOKEN = 33


def _converted(family, quantize=None, **changes):
    with tempfile.TemporaryDirectory() as parent:
        folder = write_language_model(Path(parent), family, **changes)
        return Path(ef.convert(folder, folder / "m.eflow", quantize=quantize).path).read_bytes()


@functools.cache
def tiny_model(family="llama", quantize=None):
    """The file's bytes."""
    return _converted(family, quantize)


@functools.cache
def endless_model():
    """Its best token is always "a" or "b", so it takes minutes to fill its longest context."""
    changes = {"tie_word_embeddings": False, "max_position_embeddings": 200_000}
    tensors = random_tensors(CONFIGS["llama"] | changes)
    head = np.zeros_like(tensors["lm_head.weight"])
    head[ord("a")], head[ord("b")] = 1, -1
    return _converted("llama", tensors=tensors | {"lm_head.weight": head}, **changes)


def converse(model, threads, piece, given_state=None):
    generator = ef.Generator(model, threads)
    tokens = generator.encode(PROMPT)
    for first in range(0, len(tokens), piece):
        scores = generator.feed(tokens[first : first + piece])
    generator.reset()
    reply = "".join(generator.chat([{"role": "user", "content": PROMPT}], **SAMPLING))
    saved = generator.save_state()
    generator.reset()
    generator.restore_state(given_state or saved)
    resumed = generator.feed([NEXT_TOKEN])
    return {
        "scores": scores.tobytes(),
        "reply": reply.encode(),
        "saved.state": saved,
        "resumed": resumed.tobytes(),
    }


@functools.cache
def expected(family, quantize):
    """On one thread of this process, with the prompt in one piece."""
    return converse(tiny_model(family, quantize), threads=1, piece=len(PROMPT.encode()))


def prepare(folder, family, quantize):
    (folder / "model.eflow").write_bytes(tiny_model(family, quantize))
    (folder / "prompt.txt").write_bytes(PROMPT.encode())
    (folder / "given.state").write_bytes(expected(family, quantize)["saved.state"])


def differences(folder, family, quantize):
    """The files with other bytes. The saved state holds the sampled tokens and the whole cache."""
    wanted = expected(family, quantize)
    return [name for name in wanted if (folder / name).read_bytes() != wanted[name]]
