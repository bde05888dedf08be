"""The `int4` mode: each product in turn is fitted to the float model, on the model's own text.

Two streams of hidden states go through the layers: the float model's, and those of the layers that
are rounded already. A product is rounded so that, from the second stream, it gives the first one's
results. So it also makes up for part of the errors before it.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter.base.progress import stage
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language import stepping
from edgeflow_converter.importers.language.decoder import (
    Columns,
    Decoder,
    Dense,
    Sublayer,
    column_runs,
)
from edgeflow_converter.ir import Array
from edgeflow_converter.quantization.language import balancing
from edgeflow_converter.quantization.language.fitting import Moments, Shortfall, fitted
from edgeflow_converter.quantization.language.matrices import (
    JoinedMatrix,
    Scratch,
    collected,
    in_eight_bits,
)
from edgeflow_converter.quantization.rounding import BLOCK, to_int4

_SEQUENCES_AT_ONCE = 2
# The first tokens of a vocabulary are its most frequent. This share of them keeps eight bits.
_FREQUENT_SHARE = 0.25
# Their number is a multiple of this, so that the kernels' tiles are full.
_TILE = 64


@dataclass(frozen=True)
class Settings:
    scratch: Scratch
    kept_in_float: Collection[str]
    equalize: bool

    def takes_four_bits(self, dense: Dense) -> bool:
        return dense.name not in self.kept_in_float and dense.weights.shape[0] % BLOCK == 0

    def in_eight_bits(self, dense: Dense) -> Dense:
        if dense.name in self.kept_in_float:
            return dense
        return replace(dense, weights=in_eight_bits(dense.weights, self.scratch))


@dataclass(frozen=True)
class _Tokens:
    """The columns of a table from `start` up to `stop`."""

    table: Columns
    start: int
    stop: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape[0], self.stop - self.start

    def columns(self, start: int, stop: int) -> Array:
        return self.table.columns(self.start + start, self.start + stop)


class _Rounder:
    """Holds the hidden states of both models, a few sequences in each array."""

    def __init__(self, decoder: Decoder, tokens: Array, settings: Settings) -> None:
        groups = np.split(tokens, tokens.shape[1] // _SEQUENCES_AT_ONCE, 1)
        self._exact = [stepping.embeddings(decoder, group) for group in groups]
        self._rounded = list(self._exact)
        self._settings = settings

    def sublayer(self, source: Sublayer) -> Sublayer:
        """Rounds it, and moves both streams past it."""
        begun = self._with_first_rounded(source)
        sublayer = self._with_last_rounded(begun, self._passed_exactly(source, begun))
        for index, (hidden,) in enumerate(stepping.run(sublayer, self._rounded, "hidden")):
            self._rounded[index] = hidden
        return sublayer

    def _with_first_rounded(self, source: Sublayer) -> Sublayer:
        first, settings = source.first, self._settings
        if not settings.takes_four_bits(first):
            return replace(source, first=settings.in_eight_bits(first))
        moments = Moments(first.weights, Shortfall.AT_INPUTS)
        normalize = stepping.normalizer(source.norm)
        for exact, rounded in zip(self._exact, self._rounded, strict=True):
            inputs = normalize(rounded)
            moments.add(inputs, normalize(exact) - inputs)
        sources = np.arange(first.weights.shape[0]) if settings.equalize else None
        fit = fitted(first.weights, moments, sources, settings.scratch)
        if fit.factors is not None:
            source = replace(source, norm=balancing.divided_norm(source.norm, fit.factors))
        return replace(source, first=replace(first, weights=fit.weights))

    def _passed_exactly(self, source: Sublayer, begun: Sublayer) -> Moments:
        """Moves the exact stream on, and gives the moments for the last product."""
        moments = Moments(source.last.weights, Shortfall.AT_RESULTS)
        steps = zip(
            stepping.run(source, self._exact, "results", "hidden"),
            stepping.run(begun, self._rounded, "mixture", "results"),
            strict=True,
        )
        for index, ((wanted, hidden), (inputs, results)) in enumerate(steps):
            if not np.isfinite(hidden).all():
                raise ConversionError(f'"{source.name}" overflows on the model\'s own text')
            shortfall = wanted - results
            if source.norm_after is None:
                shortfall += self._exact[index] - self._rounded[index]
            # Norms follow, so an error counts against the size of its token's hidden state.
            sizes = np.sqrt(np.square(hidden).mean(-1, keepdims=True) + source.norm.epsilon)
            moments.add(inputs / sizes, shortfall / sizes)
            self._exact[index] = hidden
        return moments

    def _with_last_rounded(self, begun: Sublayer, moments: Moments) -> Sublayer:
        last, settings = begun.last, self._settings
        if not settings.takes_four_bits(last):
            return replace(begun, last=settings.in_eight_bits(last))
        sources = balancing.sources_of_mixture(begun) if settings.equalize else None
        fit = fitted(last.weights, moments, sources, settings.scratch)
        if fit.factors is not None:
            begun = balancing.divided_mixture(begun, fit.factors)
        return replace(begun, last=replace(last, weights=fit.weights))

    def head(self, decoder: Decoder) -> Dense:
        """After all sublayers. It stays close to its own weights, which a lookup may share."""
        head, settings = decoder.head, self._settings
        if not settings.takes_four_bits(head):
            return settings.in_eight_bits(head)
        moments = Moments(head.weights, Shortfall.NOWHERE)
        for inputs in map(stepping.normalizer(decoder.final_norm), self._rounded):
            moments.add(inputs)
        size = decoder.vocabulary_size
        border = int(size * _FREQUENT_SHARE) // _TILE * _TILE
        rare = fitted(_Tokens(head.weights, border, size), moments, None, settings.scratch).weights
        if not border:
            return replace(head, weights=rare)
        frequent = in_eight_bits(_Tokens(head.weights, 0, border), settings.scratch)
        return replace(head, weights=JoinedMatrix(frequent, rare))


def _rounded_embedding(embedding: Dense, settings: Settings) -> Dense:
    if not settings.takes_four_bits(embedding):
        return settings.in_eight_bits(embedding)
    runs = (to_int4(run) for _, run in column_runs(embedding.weights))
    return replace(embedding, weights=collected(runs, settings.scratch))


def in_four_bits(decoder: Decoder, tokens: Array, settings: Settings) -> Decoder:
    """`tokens` is the calibration text, as [length, sequences]."""
    rounder, sublayers = _Rounder(decoder, tokens, settings), []
    with stage("rounding the layers", len(decoder.sublayers) + 1) as advance:
        for sublayer in decoder.sublayers:
            sublayers.append(rounder.sublayer(sublayer))
            advance()
        head = rounder.head(decoder)
    if decoder.is_tied:
        embedding = replace(decoder.embedding, weights=head.weights)
    else:
        embedding = _rounded_embedding(decoder.embedding, settings)
    positions = decoder.positions and settings.in_eight_bits(decoder.positions)
    return replace(
        decoder, embedding=embedding, positions=positions, sublayers=tuple(sublayers), head=head
    )
