"""What each mode does to a language model's matrices."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language.checkpoint import SourceMatrix
from edgeflow_converter.importers.language.composing import decoder_program
from edgeflow_converter.importers.language.decoder import Decoder, Dense, Matrix
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.provenance import Provenance
from edgeflow_converter.quantization.exemptions import names_matching
from edgeflow_converter.quantization.language.four_bits import Settings, in_four_bits
from edgeflow_converter.quantization.language.matrices import Scratch, in_eight_bits, in_float16
from edgeflow_converter.quantization.language.sampling import written_text
from edgeflow_converter.quantization.pipeline import Recipe


def _narrowed(decoder: Decoder, form: Callable[[Matrix], Matrix], kept: Collection[str]) -> Decoder:
    def narrow(dense: Dense) -> Dense:
        return dense if dense.name in kept else replace(dense, weights=form(dense.weights))

    head = narrow(decoder.head)
    tied = replace(decoder.embedding, weights=head.weights)
    return replace(
        decoder,
        embedding=tied if decoder.is_tied else narrow(decoder.embedding),
        positions=decoder.positions and narrow(decoder.positions),
        sublayers=tuple(
            replace(each, first=narrow(each.first), last=narrow(each.last))
            for each in decoder.sublayers
        ),
        head=head,
    )


def _kept_in_float(decoder: Decoder, patterns: tuple[str, ...]) -> frozenset[str]:
    kept = names_matching([dense.name for dense in decoder.dense_layers], patterns)
    tied = {decoder.embedding.name, decoder.head.name}
    return kept | tied if decoder.is_tied and kept & tied else kept


def _int4(decoder: Decoder, settings: Settings) -> Decoder:
    draft = _narrowed(decoder, lambda matrix: in_eight_bits(matrix, settings.scratch), ())
    tokens = written_text(draft, settings.scratch)
    del draft  # and its files
    return in_four_bits(decoder, tokens, settings)


def quantized_language_model(decoder: Decoder, recipe: Recipe, scratch_folder: Path) -> Program:
    """The program before any pass. Its narrow weights lie in nameless files of the folder."""
    if recipe.mode == "int8":
        raise ConversionError('the 8-bit mode of a language model is "dynamic", not "int8"')
    if recipe.max_error is not None:
        raise ConversionError(
            "max_error is not supported for a language model: choose a mode with more bits, or "
            "name layers in keep_float"
        )
    scratch, kept = Scratch(scratch_folder), _kept_in_float(decoder, recipe.keep_float)
    if recipe.mode == "int4":
        decoder = _int4(decoder, Settings(scratch, kept, recipe.equalize))
    else:
        form = in_float16 if recipe.mode == "float16" else in_eight_bits
        decoder = _narrowed(decoder, lambda matrix: form(matrix, scratch), kept)
    in_float = (x.name for x in decoder.dense_layers if isinstance(x.weights, SourceMatrix))
    return replace(
        decoder_program(decoder, np.dtype(np.float16)),
        provenance=Provenance(mode=recipe.mode, float_layers=tuple(in_float)),
    )
