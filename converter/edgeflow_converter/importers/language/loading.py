"""From a model's folder to a Decoder: each part, with the tensors that its family names."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language.architecture import Architecture, read_architecture
from edgeflow_converter.importers.language.checkpoint import Checkpoint, SourceMatrix
from edgeflow_converter.importers.language.composing import decoder_program
from edgeflow_converter.importers.language.decoder import (
    Attention,
    Decoder,
    Dense,
    Norm,
    Sublayer,
    column_runs,
)
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.types import FLOAT32


def import_language_model(folder: str | os.PathLike[str]) -> Program:
    """With all its weights in memory, as float32."""
    return decoder_program(load_decoder(folder), FLOAT32)


def load_decoder(folder: str | os.PathLike[str]) -> Decoder:
    """Checks the config, the tensors' shapes and the tokenizer. Matrices stay in their files."""
    try:
        return _Loader(Path(folder)).decoder()
    except ConversionError as error:
        raise ConversionError(f"cannot convert {os.fspath(folder)}: {error}") from None


class _Loader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: Architecture = read_architecture(folder / "config.json")
        self._family = self._sizes.family
        self._names = self._family.names
        self._checkpoint = Checkpoint(folder)

    def decoder(self) -> Decoder:
        from edgeflow_converter.text import compile_text  # it loads Jinja and tokenizers

        sizes, names = self._sizes, self._names
        embedding = self._table(names.embedding, sizes.vocabulary_size)
        sublayers = []
        for index, attention in enumerate(sizes.attentions):
            prefix = f"{names.layers}.{index}."
            sublayers += [self._attention(prefix, attention), self._feed_forward(prefix)]
        scale = np.array(math.sqrt(sizes.hidden_size), FLOAT32)
        decoder = Decoder(
            embedding=embedding,
            embedding_scale=scale if self._family.scaled_embedding else None,
            positions=(
                self._table(names.positions, sizes.longest_context) if names.positions else None
            ),
            sublayers=tuple(sublayers),
            final_norm=self._norm(names.final_norm),
            head=self._head(embedding),
            score_cap=sizes.score_cap,
            longest_context=sizes.longest_context,
            text=compile_text(
                self._folder, longest_context=sizes.longest_context, stop_tokens=sizes.stop_tokens
            ),
        )
        self._checkpoint.require_all_taken()
        return decoder

    def _table(self, name: str, entries: int) -> Dense:
        tensor = self._checkpoint.take(f"{name}.weight", entries, self._sizes.hidden_size)
        return Dense(name, SourceMatrix([tensor]))

    def _head(self, embedding: Dense) -> Dense:
        """A file may repeat a tied embedding. If the two differ, each is used as it is."""
        tied = replace(embedding, name="lm_head")
        if self._sizes.tied and "lm_head.weight" not in self._checkpoint:
            return tied
        head = self._table("lm_head", self._sizes.vocabulary_size)
        runs = zip(column_runs(head.weights), column_runs(embedding.weights), strict=True)
        return tied if all(np.array_equal(ours, other) for (_, ours), (_, other) in runs) else head

    def _norm(self, name: str, size: int | None = None) -> Norm:
        size = size or self._sizes.hidden_size
        gain = self._checkpoint.take(f"{name}.weight", size).read() + self._family.gain_offset
        centered = self._family.centered_norms
        bias = self._checkpoint.take(f"{name}.bias", size).read() if centered else None
        return Norm(name, gain, bias, self._sizes.epsilon)

    def _dense(
        self, prefix: str, names: tuple[str, ...], inputs: int, widths: list[int], has_bias: bool
    ) -> Dense:
        """One product of all the outputs in `widths`, whether the file has them joined or not."""
        parts = dict(zip(names, widths if names[1:] else [sum(widths)], strict=True))
        inputs_first, take = self._family.inputs_first, self._checkpoint.take
        weights, biases = [], []
        for name, width in parts.items():
            shape = (inputs, width) if inputs_first else (width, inputs)
            weights.append(take(f"{prefix}{name}.weight", *shape))
            if has_bias:
                biases.append(take(f"{prefix}{name}.bias", width).read())
        joined_name = "+".join([names[0], *(name.rpartition(".")[2] for name in names[1:])])
        return Dense(
            prefix + joined_name,
            SourceMatrix(weights, inputs_first=inputs_first),
            np.concatenate(biases) if has_bias else None,
        )

    def _attention(self, prefix: str, attention: Attention) -> Sublayer:
        sizes, names, hidden = self._sizes, self._names, self._sizes.hidden_size
        queries = attention.heads * attention.head_size
        keys = attention.shared_heads * attention.head_size
        if names.query_and_key_norms:
            query_norm, key_norm = (
                self._norm(prefix + name, attention.head_size) for name in names.query_and_key_norms
            )
            attention = replace(attention, query_norm=query_norm, key_norm=key_norm)
        output, after = (names.attention_output,), names.norm_after_attention
        return Sublayer(
            name=prefix + names.attention_output.partition(".")[0],
            norm=self._norm(prefix + names.attention_norm),
            first=self._dense(prefix, names.qkv, hidden, [queries, keys, keys], sizes.qkv_bias),
            mixer=attention,
            last=self._dense(prefix, output, queries, [hidden], sizes.attention_output_bias),
            norm_after=self._norm(prefix + after) if after else None,
        )

    def _feed_forward(self, prefix: str) -> Sublayer:
        sizes, names, hidden = self._sizes, self._names, self._sizes.hidden_size
        widths = [sizes.inner_size] * (2 if sizes.feed_forward.gated else 1)
        has_bias, after = sizes.feed_forward_bias, names.norm_after_feed_forward
        return Sublayer(
            name=prefix + names.down.partition(".")[0],
            norm=self._norm(prefix + names.feed_forward_norm),
            first=self._dense(prefix, names.gate_and_up, hidden, widths, has_bias),
            mixer=sizes.feed_forward,
            last=self._dense(prefix, (names.down,), sizes.inner_size, [hidden], has_bias),
            norm_after=self._norm(prefix + after) if after else None,
        )
