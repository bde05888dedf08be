"""Running a decoder a step at a time, so that only one step's weights are ever in memory."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from edgeflow_converter.importers.language import composing
from edgeflow_converter.importers.language.composing import Context
from edgeflow_converter.importers.language.decoder import (
    Decoder,
    Dense,
    Norm,
    Sublayer,
    column_runs,
)
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array, Graph, Program, Value, parameter
from edgeflow_converter.ir.ports import with_ports
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes import optimize
from edgeflow_converter.serialization import write_program
from edgeflow_runtime import Interpreter


def _interpreter(graph: Graph) -> Interpreter:
    file = io.BytesIO()
    write_program(optimize(Program({DEFAULT_SIGNATURE: graph})), file)
    return Interpreter(file.getvalue())


def compiled(function: Callable[..., Sequence[Value]], *shapes: Sequence[int | str]) -> Interpreter:
    """The function of float32 values, on the runtime."""
    inputs = tuple(parameter(FLOAT32, shape) for shape in shapes)
    return _interpreter(with_ports(Graph(inputs, tuple(function(*inputs)))))


def embeddings(decoder: Decoder, tokens: Array) -> Array:
    """Those of tokens that start a text, for a decoder whose weights are still float."""

    def looked_up(table: Dense, indices: Array) -> Array:
        return np.array([table.weights.columns(i, i + 1)[:, 0] for i in indices.ravel().tolist()])

    hidden = looked_up(decoder.embedding, tokens).reshape(*tokens.shape, -1)
    if decoder.embedding_scale is not None:
        hidden *= decoder.embedding_scale
    if decoder.positions is not None:
        hidden += looked_up(decoder.positions, np.arange(len(tokens)))[:, None]
    return hidden


def run(sublayer: Sublayer, streams: Sequence[Array], *steps: str) -> Iterator[list[Array]]:
    """The named ones of `composing.Steps`, for each of the hidden states.

    Those are [tokens, sequences, features], from the start of a text.
    """
    hidden = parameter(FLOAT32, ["tokens", *streams[0].shape[1:]])
    context = Context([sublayer], hidden, FLOAT32, streams[0].shape[1])
    values = composing.through(sublayer, hidden, context)._asdict()
    wanted = tuple(values[step] for step in steps)
    interpreter = _interpreter(context.kept_by(Graph((hidden,), wanted)))
    del context, values, wanted  # and with them a second copy of the weights
    for stream in streams:
        interpreter.reset_state()
        yield list(interpreter.run({interpreter.inputs[0].name: stream}).values())


def final_states(decoder: Decoder, passages: Sequence[Array]) -> list[Array]:
    """For each passage of tokens, what the head multiplies."""
    streams = [embeddings(decoder, tokens[:, None]) for tokens in passages]
    for sublayer in decoder.sublayers:
        streams = [hidden for (hidden,) in run(sublayer, streams, "hidden")]
    normalize = normalizer(decoder.final_norm)
    return [normalize(hidden)[:, 0] for hidden in streams]


def normalizer(norm: Norm) -> Callable[[Array], Array]:
    return compiled(
        lambda x: [composing.normalized(norm, x)], ("tokens", "sequences", len(norm.gain))
    )


def scores_of(decoder: Decoder, states: Array) -> Array:
    """From `final_states`."""
    scores = np.hstack([states @ part for _, part in column_runs(decoder.head.weights)])
    cap = decoder.score_cap
    return np.tanh(scores / cap) * cap if cap else scores
