"""Readers for the models that hear: speech recognition and audio classification."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import Arrays
from edgeflow_converter.importers.pretrained import loading, sound
from edgeflow_converter.importers.pretrained.network import Input, import_network
from edgeflow_converter.importers.pretrained.reading import Reading, Request
from edgeflow_converter.importers.pretrained.scores import pipeline_scores
from edgeflow_converter.importers.pretrained.whisper import read_whisper
from edgeflow_converter.ir.task import RawSample, Task
from edgeflow_converter.pipelines.classification import Classification
from edgeflow_converter.pipelines.speech import AudioSteps, Ctc
from edgeflow_converter.pipelines.speech.ctc import LONGEST_SECONDS, WINDOW_SECONDS

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase
    from transformers import SequenceFeatureExtractor as Extractor

CTC_HEAD = "MODEL_FOR_CTC_MAPPING_NAMES"
_LOGITS = "logits"
# What a tokenizer's clean_up_tokenization_spaces does, in its order.
_CLEAN_UP = {
    **{f" {mark}": mark for mark in ".?!,"},
    " ' ": "'",
    **{f" {ending}": ending for ending in ("n't", "'m", "'s", "'ve", "'re")},
}


def read_recognizer(request: Request) -> Reading:
    repository = request.repository
    if repository.architecture == "WhisperForConditionalGeneration":
        return read_whisper(request)
    if not loading.has_head(repository, CTC_HEAD):
        raise ConversionError(
            f"a {repository.architecture} writes text with an encoder and a decoder, "
            "and of such models only Whisper is supported"
        )
    if request.language is not None:
        raise ConversionError(f"a {repository.architecture} cannot be told a language")
    return _read_ctc(request)


def _read_ctc(request: Request) -> Reading:
    from transformers import AutomaticSpeechRecognitionPipeline

    extractor = sound.load_extractor(request.repository)
    tokenizer = sound.load_tokenizer(request.repository)
    model = loading.load_model(request.repository)
    ctc = _ctc_steps(tokenizer, model.config.vocab_size)
    network, steps = _network(model, extractor, request)

    def transcript(sample: RawSample) -> str:
        samples = sound.at_rate_of(extractor, sample)
        is_long = len(samples) > LONGEST_SECONDS * extractor.sampling_rate
        with loading.quietly():
            pipeline = AutomaticSpeechRecognitionPipeline(model, extractor, tokenizer, device="cpu")
            return str(pipeline(samples, chunk_length_s=WINDOW_SECONDS if is_long else 0)["text"])

    return network.with_task(Task(steps, ctc), transcript)


def _ctc_steps(tokenizer: PreTrainedTokenizerBase, token_count: int) -> Ctc:
    name = type(tokenizer).__name__
    if name != "Wav2Vec2CTCTokenizer":
        raise ConversionError(f"its {name} is not supported; Wav2Vec2CTCTokenizer is")
    names = {tokenizer.word_delimiter_token: tokenizer.replace_word_delimiter_char}
    texts = [names.get(x, x) for x in tokenizer.convert_ids_to_tokens(list(range(token_count)))]
    return Ctc(
        vocabulary=tuple(text.lower() if tokenizer.do_lower_case else text for text in texts),
        blank=tokenizer.pad_token_id,
        replacements=_CLEAN_UP if tokenizer.clean_up_tokenization_spaces else None,
    )


def read_classifier(request: Request) -> Reading:
    from transformers import AudioClassificationPipeline

    extractor = sound.load_extractor(request.repository)
    model = loading.load_model(request.repository)
    network, steps = _network(model, extractor, request)

    def scores(sample: RawSample) -> Arrays:
        with loading.quietly():
            pipeline = AudioClassificationPipeline(model, feature_extractor=extractor, device="cpu")
            return pipeline_scores(pipeline, sound.at_rate_of(extractor, sample))

    # Unlike those for images and text, this pipeline of transformers always takes the softmax.
    task = Task(steps, Classification("softmax", _LOGITS), loading.labels_of(model))
    return network.with_task(task, scores)


def _network(
    model: PreTrainedModel, extractor: Extractor, request: Request
) -> tuple[Reading, AudioSteps]:
    """One recording needs no mask, so the network has only its main input."""
    steps, name = sound.audio_steps(extractor), model.main_input_name
    second = np.zeros(extractor.sampling_rate, np.float32)
    with loading.loading("feature extractor"):
        shape = np.shape(extractor(second, sampling_rate=extractor.sampling_rate)[name][0])
    if steps.log_mel:
        example = Input(np.float32, shape)
    else:
        example = Input(np.float32, shape, {1: "length"})
        steps = replace(steps, shortest=_samples_for_two_frames(model))
    return import_network(model, {name: example}, [_LOGITS], request.input_shapes), steps


def _samples_for_two_frames(model: PreTrainedModel) -> int:
    """PyTorch does not export a free size that may be 1, so that is the least that it takes."""
    count = 2 * getattr(model.config, "squeeze_factor", 1)
    layers = zip(model.config.conv_kernel, model.config.conv_stride, strict=True)
    for kernel, stride in reversed(list(layers)):
        count = (count - 1) * stride + kernel
    return count
