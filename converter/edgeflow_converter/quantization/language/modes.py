"""What each mode does to a language model's matrices."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from edgeflow_converter.base.progress import stage
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language.checkpoint import SourceMatrix
from edgeflow_converter.importers.language.composing import decoder_program
from edgeflow_converter.importers.language.decoder import Decoder, Dense, Matrix
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.provenance import Provenance
from edgeflow_converter.quantization.exemptions import names_matching
from edgeflow_converter.quantization.language.four_bits import in_four_bits
from edgeflow_converter.quantization.language.matrices import Scratch, in_eight_bits, in_float16
from edgeflow_converter.quantization.language.sampling import written_text
from edgeflow_converter.quantization.pipeline import Recipe

# The calibration text: so many sequences of so many tokens.
_SEQUENCES = 48
_LENGTH = 256


def _narrowed(decoder: Decoder, form: Callable[[Matrix], Matrix], kept: Collection[str]) -> Decoder:
    form = cache(form)  # so that tied weights stay tied

    def narrow(dense: Dense) -> Dense:
        return dense if dense.name in kept else replace(dense, weights=form(dense.weights))

    return replace(
        decoder,
        embedding=narrow(decoder.embedding),
        positions=decoder.positions and narrow(decoder.positions),
        sublayers=tuple(
            replace(each, first=narrow(each.first), last=narrow(each.last))
            for each in decoder.sublayers
        ),
        head=narrow(decoder.head),
    )


def _kept_in_float(decoder: Decoder, patterns: tuple[str, ...]) -> frozenset[str]:
    kept = names_matching([dense.name for dense in decoder.dense_layers], patterns)
    tied = {decoder.embedding.name, decoder.head.name}
    return kept | tied if decoder.is_tied and kept & tied else kept


def _int4(decoder: Decoder, scratch: Scratch, kept: Collection[str], equalize: bool) -> Decoder:
    length = min(_LENGTH, decoder.longest_context)
    with stage("writing calibration text", length) as advance:
        draft = _narrowed(decoder, lambda matrix: in_eight_bits(matrix, scratch), ())
        tokens = written_text(draft, length, _SEQUENCES, scratch, advance)
        del draft
    with stage("rounding the layers", len(decoder.sublayers)) as advance:
        return in_four_bits(
            decoder, tokens, scratch, kept_in_float=kept, equalize=equalize, advance=advance
        )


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
        decoder = _int4(decoder, scratch, kept, recipe.equalize)
    else:
        form = in_float16 if recipe.mode == "float16" else in_eight_bits
        decoder = _narrowed(decoder, lambda matrix: form(matrix, scratch), kept)
    in_float = (x.name for x in decoder.dense_layers if isinstance(x.weights, SourceMatrix))
    return replace(
        decoder_program(decoder, np.dtype(np.float16)),
        provenance=Provenance(mode=recipe.mode, float_layers=tuple(in_float)),
    )
