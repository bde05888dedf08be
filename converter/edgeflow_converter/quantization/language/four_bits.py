"""The `int4` mode: each product in turn is fitted to the float model, on the model's own text.

Two streams of hidden states go through the layers: the float model's, and those of the layers that
are rounded already. A product is rounded so that, from the second stream, it gives the first one's
results. So it also makes up for part of the errors before it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language import stepping
from edgeflow_converter.importers.language.decoder import (
    Decoder,
    Dense,
    Matrix,
    Sublayer,
    column_runs,
)
from edgeflow_converter.ir import Array
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization import rounding
from edgeflow_converter.quantization.language import balancing
from edgeflow_converter.quantization.language.feedback import eliminated, rounded_with_feedback
from edgeflow_converter.quantization.language.matrices import (
    JoinedMatrix,
    Scratch,
    collected,
    in_eight_bits,
)
from edgeflow_converter.quantization.language.products import product, transposed_product
from edgeflow_converter.quantization.rounding import BLOCK, Rounded

_SEQUENCES_AT_ONCE = 4
# The share of the earlier errors that a product tries to undo. All would fit the sample's noise.
_CORRECTION = 0.5
# The first tokens of a vocabulary are its most frequent. This share of them keeps eight bits.
_FREQUENT_SHARE = 0.25
# A lookup feels every direction of an embedding alike, so a tied head must not neglect any.
_TIED_DAMPING = 0.1


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


class _Moments:
    """Xᵀ times X, times what X lacks of the exact inputs, and times what the residual lacks."""

    def __init__(self) -> None:
        self.sums = np.zeros((), FLOAT32)
        self.samples = 0

    def add(self, inputs: Array, *shortfalls: Array) -> None:
        sums = transposed_product(_rows(inputs), _rows(np.concatenate([inputs, *shortfalls], -1)))
        self.sums = np.add(sums, self.sums, out=sums)
        self.samples += len(_rows(inputs))


def _weight_sizes(matrix: Matrix) -> Array:
    squares = sum(np.square(run).sum(1) for _, run in column_runs(matrix))
    return np.sqrt(squares / np.float32(matrix.shape[1]))


@dataclass(frozen=True)
class _Fitter:
    scratch: Scratch
    kept_in_float: Collection[str]
    equalize: bool

    def plain_form(self, dense: Dense) -> Dense | None:
        """For weights that do not get four bits."""
        if dense.name in self.kept_in_float:
            return dense
        if dense.weights.shape[0] % BLOCK:
            return replace(dense, weights=in_eight_bits(dense.weights, self.scratch))
        return None

    def fitted(
        self, dense: Dense, moments: _Moments, sources: Array | None
    ) -> tuple[Dense, Array | None]:
        """The rounded layer, and the factors by which to divide the `sources` of its inputs."""
        if plain := self.plain_form(dense):
            return plain, None
        if not np.isfinite(moments.sums).all():
            raise ConversionError(f'the inputs of "{dense.name}" overflow, even in float32')
        inputs, sizes = dense.weights.shape[0], _weight_sizes(dense.weights)
        elimination = eliminated(moments.sums, moments.samples, sizes)
        factors, of_inputs = None, np.ones(inputs, FLOAT32)
        if sources is not None and self.equalize:
            pivots = elimination.pivots[np.argsort(elimination.order)]
            factors = balancing.best_factors(pivots, sizes, sources)
            of_inputs = factors[sources]
        of_weights, of_residual = np.split(elimination.carried, [inputs], 1)

        def runs() -> Iterator[Rounded]:
            for run, weights in column_runs(dense.weights):
                shifts = _CORRECTION * product(of_weights, weights) if of_weights.size else None
                if shifts is not None and of_residual.size:
                    shifts += _CORRECTION * of_residual[:, run]
                yield rounded_with_feedback(weights, shifts, elimination, of_inputs)

        return replace(dense, weights=collected(runs(), self.scratch)), factors


class _Streams:
    """The hidden states of both models, a few sequences in each array."""

    def __init__(self, decoder: Decoder, tokens: Array, fitter: _Fitter) -> None:
        groups = np.split(tokens, tokens.shape[1] // _SEQUENCES_AT_ONCE, 1)
        self.exact = [stepping.embeddings(decoder, group) for group in groups]
        self.rounded = list(self.exact)
        self._fitter = fitter

    def through(self, source: Sublayer) -> Sublayer:
        """Rounds the sublayer, and moves both streams past it."""
        sublayer = self._with_last_rounded(source, self._with_first_rounded(source))
        for index, (_, _, hidden) in enumerate(stepping.sublayer_steps(sublayer, self.rounded)):
            self.rounded[index] = hidden
        return sublayer

    def _with_first_rounded(self, source: Sublayer) -> Sublayer:
        moments, normalize = _Moments(), stepping.normalizer(source.norm)
        for exact, rounded in zip(self.exact, self.rounded, strict=True):
            inputs = normalize(rounded)
            moments.add(inputs, normalize(exact) - inputs)
        first, factors = self._fitter.fitted(source.first, moments, np.arange(len(moments.sums)))
        norm = source.norm if factors is None else balancing.divided_norm(source.norm, factors)
        return replace(source, norm=norm, first=first)

    def _with_last_rounded(self, source: Sublayer, begun: Sublayer) -> Sublayer:
        """It moves the exact stream on."""
        moments = _Moments()
        steps = zip(
            stepping.sublayer_steps(source, self.exact),
            stepping.sublayer_steps(begun, self.rounded, through_last=False),
            strict=True,
        )
        for index, ((_, exact, hidden), (_, inputs)) in enumerate(steps):
            terms = [inputs, exact - inputs]
            if source.norm_after is None:
                terms.append(self.exact[index] - self.rounded[index])
            # Norms follow, so an error counts in proportion to its token's hidden state.
            sizes = np.sqrt(np.square(hidden).mean(-1, keepdims=True) + source.norm.epsilon)
            moments.add(*(term / sizes for term in terms))
            self.exact[index] = hidden
        last, factors = self._fitter.fitted(
            source.last, moments, balancing.sources_of_mixture(begun)
        )
        begun = begun if factors is None else balancing.divided_mixture(begun, factors)
        return replace(begun, last=last)


@dataclass(frozen=True)
class _Columns:
    """Some of a float matrix's columns, with each row multiplied by its factor."""

    matrix: Matrix
    start: int
    stop: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.stop - self.start

    def columns(self, start: int, stop: int) -> Array:
        return self.matrix.columns(self.start + start, self.start + stop)


def _rounded_head(decoder: Decoder, streams: _Streams, fitter: _Fitter) -> Dense:
    head = decoder.head
    if plain := fitter.plain_form(head):
        return plain
    moments, normalize = _Moments(), stepping.normalizer(decoder.final_norm)
    for hidden in streams.rounded:
        moments.add(normalize(hidden))
    if decoder.is_tied:
        sums = moments.sums
        sums[np.diag_indices(len(sums))] += _TIED_DAMPING * np.median(np.diag(sums))
    size = decoder.vocabulary_size
    border = int(size * _FREQUENT_SHARE) // 64 * 64
    rare, _ = fitter.fitted(
        replace(head, weights=_Columns(head.weights, border, size)), moments, None
    )
    if not border:
        return rare
    frequent = in_eight_bits(_Columns(head.weights, 0, border), fitter.scratch)
    return replace(head, weights=JoinedMatrix(frequent, rare.weights))


def _rounded_embedding(embedding: Dense, fitter: _Fitter) -> Dense:
    if plain := fitter.plain_form(embedding):
        return plain
    runs = (rounding.to_int4(run) for _, run in column_runs(embedding.weights))
    return replace(embedding, weights=collected(runs, fitter.scratch))


def in_four_bits(
    decoder: Decoder,
    tokens: Array,
    scratch: Scratch,
    *,
    kept_in_float: Collection[str],
    equalize: bool,
    advance: Callable[[], None],
) -> Decoder:
    """`tokens` is the calibration text, as [length, sequences]. `advance` counts sublayers."""
    fitter = _Fitter(scratch, kept_in_float, equalize)
    streams, sublayers = _Streams(decoder, tokens, fitter), []
    for sublayer in decoder.sublayers:
        sublayers.append(streams.through(sublayer))
        advance()
    head = _rounded_head(decoder, streams, fitter)
    if decoder.is_tied:
        embedding = replace(decoder.embedding, weights=head.weights)
    else:
        embedding = _rounded_embedding(decoder.embedding, fitter)
    positions = decoder.positions
    if positions and positions.name not in kept_in_float:
        positions = replace(positions, weights=in_eight_bits(positions.weights, scratch))
    return replace(
        decoder, embedding=embedding, positions=positions, sublayers=tuple(sublayers), head=head
    )
