"""How transformers would decode with a Whisper, from its generation config and its tokenizer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir.transcription import DETECTED_LANGUAGE, Transcription, WhisperDecoding

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase, WhisperForConditionalGeneration

ENCODE_SIGNATURE, DECODE_SIGNATURE = "encode", "decode"
_NO_TOKEN = -1
_FILE = "generation_config.json"
# The settings that change which token is chosen and are not implemented, each with the value at
# which it does nothing.
_UNSUPPORTED = {
    "bad_words_ids": None,
    "compression_ratio_threshold": None,
    "condition_on_prev_tokens": False,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "exponential_decay_length_penalty": None,
    "force_unique_generate_call": False,
    "forced_bos_token_id": None,
    "forced_eos_token_id": None,
    "guidance_scale": 1,
    "logprob_threshold": None,
    "max_time": None,
    "min_length": 0,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
    "no_speech_threshold": None,
    "repetition_penalty": 1,
    "sequence_bias": None,
    "stop_strings": None,
}


def read_transcription(
    model: WhisperForConditionalGeneration, tokenizer: PreTrainedTokenizerBase, language: str | None
) -> Transcription:
    """`language` takes the place of the one that the model states or would detect."""
    settings = {k: v for k, v in model.generation_config.to_dict().items() if v is not None}
    for key, neutral in _UNSUPPORTED.items():
        if settings.get(key, neutral) != neutral:
            raise ConversionError(
                f'"{key}" in {_FILE} is {settings[key]!r:.60}: it is not supported'
            )
    positions, token_count = model.config.max_target_positions, model.config.vocab_size
    no_timestamps = settings.get("no_timestamps_token_id")
    if no_timestamps is None:
        raise ConversionError(
            f'{_FILE} is missing, or too old to have "no_timestamps_token_id": copy the one of the '
            "Whisper that this model was trained from"
        )
    languages, task_token = _languages(settings), _task_token(settings)
    language = language or settings.get("language")
    if language is not None:
        language_token = languages[_code_of(language, languages)]
    else:
        language_token = DETECTED_LANGUAGE
    if language_token != _NO_TOKEN or "task" in settings:
        opening = [language_token, *([] if task_token == _NO_TOKEN else [task_token])]
    else:
        opening = _forced_tokens(settings, model)
    end_token = settings.get("eos_token_id", _NO_TOKEN)
    decoding = WhisperDecoding(
        encoder=ENCODE_SIGNATURE,
        decoder=DECODE_SIGNATURE,
        prompt=(
            settings["decoder_start_token_id"],
            *(token for token in opening if token != no_timestamps),
        ),
        languages=languages,
        task_token=task_token,
        end_token=end_token[0] if isinstance(end_token, list) and not end_token[1:] else end_token,
        no_timestamps_token=no_timestamps,
        suppressed=_existing(settings.get("suppress_tokens", ()), token_count),
        suppressed_at_start=_existing(settings.get("begin_suppress_tokens", ()), token_count),
        latest_first_timestamp=min(
            settings.get("max_initial_timestamp_index", token_count), token_count
        ),
        always_timestamps=bool(settings.get("return_timestamps")),
        positions=positions,
        most_new_tokens=settings.get("max_new_tokens", settings.get("max_length", positions)),
    )
    _require_valid_tokens(decoding, token_count)
    return Transcription(_spellings(tokenizer, no_timestamps), decoding)


def _existing(tokens: list[int], token_count: int) -> tuple[int, ...]:
    """A token beyond the vocabulary is never written anyway."""
    return tuple(token for token in tokens if 0 <= token < token_count)


def _languages(settings: dict[str, Any]) -> dict[str, int]:
    if not settings.get("lang_to_id") or not settings.get("is_multilingual", True):
        return {"en": _NO_TOKEN}
    return {name.strip("<|>"): token for name, token in settings["lang_to_id"].items()}


def _task_token(settings: dict[str, Any]) -> int:
    tasks: dict[str, int] = settings.get("task_to_id", {})
    if "task" in settings and settings["task"] not in tasks:
        raise ConversionError(f'"task" in {_FILE} is {settings["task"]!r}, which has no token')
    return tasks.get(settings.get("task", "transcribe"), _NO_TOKEN)


def _code_of(language: str, languages: dict[str, int]) -> str:
    """As in transformers, it may be given as "de", "German" or "<|de|>"."""
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    name = language.lower().strip("<|>")
    code: str = TO_LANGUAGE_CODE.get(name, name)
    if code not in languages:
        raise ConversionError(f"it has no language {language!r}; it has {', '.join(languages)}")
    return code


def _forced_tokens(settings: dict[str, Any], model: WhisperForConditionalGeneration) -> list[int]:
    """What follows the start where neither a language nor a task is stated."""
    forced = settings.get("forced_decoder_ids", getattr(model.config, "forced_decoder_ids", None))
    places, tokens = [x[0] for x in forced or ()], [x[1] for x in forced or ()]
    if places != list(range(1, len(places) + 1)):
        raise ConversionError(f'"forced_decoder_ids" has gaps, at the places {places}')
    detects = _NO_TOKEN not in _languages(settings).values() and tokens[:1] in ([], [None])
    return [DETECTED_LANGUAGE] * detects + [token for token in tokens if token is not None]


def _require_valid_tokens(decoding: WhisperDecoding, token_count: int) -> None:
    named = {
        "decoder_start_token_id": decoding.prompt[:1],
        "eos_token_id": [decoding.end_token],
        "no_timestamps_token_id": [decoding.no_timestamps_token],
        "lang_to_id": [x for x in decoding.languages.values() if x != _NO_TOKEN],
        "forced_decoder_ids": [x for x in decoding.prompt[1:] if x != DETECTED_LANGUAGE],
        "task_to_id": [x for x in [decoding.task_token] if x != _NO_TOKEN],
    }
    for key, tokens in named.items():
        for token in tokens:
            if not isinstance(token, int) or not 0 <= token < token_count:
                raise ConversionError(
                    f'"{key}" in {_FILE} has {token!r}, not one of its {token_count} tokens'
                )
    if decoding.end_token >= decoding.no_timestamps_token:
        raise ConversionError(f'"eos_token_id" in {_FILE} is among the timestamps')


def _spellings(tokenizer: PreTrainedTokenizerBase, timestamps_from: int) -> tuple[bytes, ...]:
    """Special tokens have none, and other added ones are plain text."""
    from edgeflow_converter.text.vocabulary import spelling_of  # it loads Jinja and tokenizers

    special, added = set(tokenizer.all_special_ids), tokenizer.added_tokens_decoder
    names = tokenizer.convert_ids_to_tokens(list(range(min(timestamps_from, len(tokenizer)))))
    return tuple(
        b"" if token in special or not name else spelling_of(name, token not in added) or b""
        for token, name in enumerate(names)
    )
