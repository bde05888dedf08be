"""A language model whose scores are the row of a table for the last token, so tests know them."""

import json
import tempfile
from pathlib import Path

import numpy as np

from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.caches import KeyValueCaches
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Port, Program, constant, parameter
from edgeflow_converter.text import compile_text


def tables_of(tokenizer, *, generation=None, **config):
    """`config` and `generation` are tokenizer_config.json and generation_config.json."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tokenizer.save(str(folder / "tokenizer.json"))
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
        (folder / "generation_config.json").write_text(json.dumps(generation or {}))
        return compile_text(folder, longest_context=2048)


def toy_model(tables, scores):
    """The bytes of its file. After token t it gives row t % len(scores) of `scores`."""
    scores = np.atleast_2d(np.float32(scores))
    tokens, caches = parameter(np.int32, ["t"]), KeyValueCaches(layers=1, heads=1, depth=8)
    features = arrays.expand_dims(arrays.cast(tokens, np.float32), 1, 2) * np.ones(8, np.float32)
    caches.attend(0, features, features, features, scale=1.0)
    row = arrays.take(constant(scores), arrays.take(tokens, -1) % len(scores))
    graph = caches.kept_by(Graph((tokens,), (row,), (Port("tokens"),), (Port("scores"),)))
    return compile_program(Program({"main": graph}, text=tables))


def silent_model(tokenizer, **config):
    """For trying the tokenizer and the template alone."""
    return toy_model(tables_of(tokenizer, **config), np.zeros(tokenizer.get_vocab_size()))


def tokens_in(generator):
    """Those of its conversation, read from the saved state as docs/format.md describes it."""
    saved = generator.save_state()
    return np.frombuffer(saved, "<i4", int.from_bytes(saved[8:12], "little"), 12).tolist()
