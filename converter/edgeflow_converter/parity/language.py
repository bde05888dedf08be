"""`verify` for a language model: its scores after each token of a text, against transformers'."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from edgeflow_converter.agreement.scores import ScoreTally
from edgeflow_converter.importers.downloads import local_source
from edgeflow_converter.importers.engine import Engine, first_line, importer_unchecked
from edgeflow_converter.importers.language import load_decoder, stepping
from edgeflow_converter.importers.language.decoder import Decoder
from edgeflow_converter.importers.language.engine import ALL_SCORES, transformers_engine
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array
from edgeflow_converter.parity.passages import passages_of
from edgeflow_converter.parity.report import Report, TextParity
from edgeflow_converter.parity.tensors import known_signature
from edgeflow_converter.parity.tolerances import (
    MOST_DIVERGENCE,
    OTHER_OUTPUTS,
    TOLERANCES,
    Tolerance,
    given_tolerances,
)
from edgeflow_converter.samples import SampleError
from edgeflow_converter.serialization import read_provenance
from edgeflow_runtime import Generator, Model

_NEXT_MODE = {"int4": 'quantize="dynamic"', "dynamic": 'quantize="float16"'}


class LanguageVerification:
    """As `Verification`. `names` are those of the source, the model and the text."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        model: str | os.PathLike[str] | bytes,
        inputs: object,
        *,
        names: tuple[str, str, str],
        labels: object = None,
        signature: str | None = None,
        tolerance: Tolerance = None,
        engine: Engine | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        if labels is not None:
            raise SampleError("a language model takes no labels: each token's is the next one")
        known_signature(signature or DEFAULT_SIGNATURE, [DEFAULT_SIGNATURE])
        given = given_tolerances(tolerance, ["scores"])
        self.model = local_source(model)
        decoder, provenance = load_decoder(folder), read_provenance(self.model)
        generator = _generator(Model(self.model), decoder)
        passages = passages_of(inputs, generator, decoder.vocabulary_size)
        reference, unchecked, all_expected = _reference(folder, decoder, engine, passages)

        tally = ScoreTally()
        for tokens, expected in zip(passages, all_expected, strict=True):
            generator.reset()
            for place, token in enumerate(tokens[:-1]):
                tally.add(expected[place], generator.feed([token]), tokens[place + 1])
                if progress:
                    progress(1)

        mode = provenance.mode or "float32"
        chosen = given.get("scores", given.get(OTHER_OUTPUTS))
        if chosen is None:
            output = tally.parity(TOLERANCES[mode], MOST_DIVERGENCE[mode])
        else:
            output = tally.parity(chosen, math.inf)
        self.report = Report(
            "passed" if output.passed else "failed",
            *names[:2],
            mode=mode,
            tolerance=output.tolerance,
            reference=reference,
            data=names[2],
            samples=tally.tokens,
            outputs=(output,),
            advice=() if output.passed else (_advice(mode),),
            float_layers=provenance.float_layers,
            notes=unchecked,
            unchecked=unchecked,
            text=TextParity(*tally.perplexities, tally.divergence),
        )

    def traced(
        self,
        always: bool = False,
        page: str | os.PathLike[str] | None = None,
        seconds: float | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Report:
        report = self.report
        if always or page or seconds is not None:
            note = "the layers of a language model are not traced"
            report = replace(report, notes=(*report.notes, note))
        if page:
            from edgeflow_converter.parity.page import write_page

            write_page(report, page)
        return report


def _generator(model: Model, decoder: Decoder) -> Generator:
    outputs = next(iter(model.signatures.values())).outputs
    if not model.generates_text or outputs[0].shape != (decoder.vocabulary_size,):
        raise SampleError(
            "the model was not converted from this source: it is no language model with "
            f"{decoder.vocabulary_size:,} scores"
        )
    return Generator(model)


def _reference(
    folder: str | os.PathLike[str],
    decoder: Decoder,
    engine: Engine | None,
    passages: Sequence[Array],
) -> tuple[str, tuple[str, ...], Iterator[Array]]:
    """Its name, what it cannot vouch for, and each passage's scores."""
    try:
        engine = engine or transformers_engine(folder)
    except ImportError:
        reason = "transformers is not installed (pip install transformers torch)"
    except Exception as error:  # it has no one base class for its errors
        reason = f"transformers cannot load the source ({first_line(error)})"
    else:
        run = engine.intermediates or engine.run
        scores = (run(DEFAULT_SIGNATURE, {"tokens": tokens})[ALL_SCORES] for tokens in passages)
        return engine.name, engine.unchecked, scores
    states = stepping.final_states(decoder, passages)
    scores = (stepping.scores_of(decoder, each) for each in states)
    return "the import in float32", importer_unchecked(reason), scores


def _advice(mode: str) -> str:
    advice = "check that the file was converted from this very source"
    return f"{advice}; if so, try {_NEXT_MODE[mode]}" if mode in _NEXT_MODE else advice
