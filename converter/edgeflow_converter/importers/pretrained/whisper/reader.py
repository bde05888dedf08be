"""A Whisper's folder as a program with its task, and transformers as its reference."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import Arrays, Engine
from edgeflow_converter.importers.pretrained import loading, sound
from edgeflow_converter.importers.pretrained.reading import Reading, Request
from edgeflow_converter.importers.pretrained.whisper.composing import LOGITS, Composer
from edgeflow_converter.importers.pretrained.whisper.decoding import (
    DECODE_SIGNATURE,
    ENCODE_SIGNATURE,
    read_transcription,
)
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Program
from edgeflow_converter.ir.task import RawSample, Task
from edgeflow_converter.ir.transcription import WhisperDecoding
from edgeflow_converter.pipelines.speech import WhisperFeatures, WhisperLoop

if TYPE_CHECKING:
    from transformers import (
        PreTrainedTokenizerBase,
        WhisperFeatureExtractor,
        WhisperForConditionalGeneration,
    )


def read_whisper(request: Request) -> Reading:
    if request.input_shapes:
        raise ConversionError("input_shapes is not for Whisper, whose window has a fixed length")
    extractor = sound.load_extractor(request.repository)
    tokenizer = sound.load_tokenizer(request.repository)
    model = loading.load_model(request.repository)
    config = model.config
    window = (config.num_mel_bins, 2 * config.max_source_positions)
    steps = sound.audio_steps(extractor)
    if (extractor.feature_size, getattr(extractor, "nb_max_frames", None)) != window:
        raise ConversionError(
            f"its feature extractor does not give the {window[0]} bands and {window[1]} frames "
            "that the model takes"
        )
    transcription = read_transcription(model, tokenizer, request.language)
    assert isinstance(transcription.decoding, WhisperDecoding)

    composer = Composer(model)
    encode, decode = composer.halves()
    program = Program(
        {DEFAULT_SIGNATURE: composer.main(), ENCODE_SIGNATURE: encode, DECODE_SIGNATURE: decode}
    )
    reading = Reading(program, lambda: Engine("transformers", partial(_logits, model))).with_task(
        Task(WhisperFeatures(steps, transcription.decoding), WhisperLoop(transcription)),
        partial(_transcript, model, extractor, tokenizer, request.language),
    )
    if (model.generation_config.num_beams or 1) > 1:
        return reading.with_note("the model asks for beam search, but the best token is taken")
    return reading


def _logits(model: WhisperForConditionalGeneration, signature: str, feeds: Arrays) -> Arrays:
    import torch

    with torch.no_grad():
        results = model(**{name: torch.tensor(x) for name, x in feeds.items()})
    return {LOGITS: results.logits.numpy()}


def _transcript(
    model: WhisperForConditionalGeneration,
    extractor: WhisperFeatureExtractor,
    tokenizer: PreTrainedTokenizerBase,
    language: str | None,
    sample: RawSample,
) -> str:
    """As transformers' pipeline gives it with one beam, and up to the model's own length limit."""
    samples = sound.at_rate_of(extractor, sample)
    is_long = len(samples) > extractor.n_samples
    features = extractor(
        samples,
        sampling_rate=extractor.sampling_rate,
        return_tensors="pt",
        truncation=False,
        padding="longest" if is_long else "max_length",
    )
    settings = model.generation_config
    options: dict[str, object] = {"num_beams": 1, "use_cache": True}
    if is_long:
        options["return_timestamps"] = True
    if language and getattr(settings, "is_multilingual", True):
        options["language"] = language
    if settings.max_length is None and settings.max_new_tokens is None:
        options["max_length"] = model.config.max_target_positions
    with loading.quietly():
        tokens = model.generate(features.input_features, **options)[0].tolist()
        words = [token for token in tokens if token < settings.no_timestamps_token_id]
        return str(tokenizer.decode(words, skip_special_tokens=True)).strip()
