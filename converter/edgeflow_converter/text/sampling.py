"""The ways of sampling that a model's makers chose, in generation_config.json."""

from __future__ import annotations

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.tables import Settings, table

_LARGEST = 2**31 - 1
# For each key: its type, its range, and what transformers takes where it is left out.
_NUMBERS: dict[str, tuple[type[int | float], float, float, float]] = {
    "max_new_tokens": (int, 0, _LARGEST, -1),
    "top_k": (int, 0, _LARGEST, 50),
    "temperature": (float, 0, _LARGEST, 1),
    "top_p": (float, 0, 1, 1),
    "min_p": (float, 0, 1, 0),
    "repetition_penalty": (float, 1e-6, _LARGEST, 1),
}
# They change no token. The length of a whole conversation is the generator's context.
_WITHOUT_EFFECT = {
    "_commit_hash", "_from_model_config", "attn_implementation", "bos_token_id", "cache_config",
    "cache_implementation", "compile_config", "disable_compile", "max_length", "output_attentions",
    "output_hidden_states", "output_logits", "output_scores", "pad_token_id",
    "return_dict_in_generate", "transformers_version", "use_cache",
}  # fmt: skip
# Any other key must be switched off: by 1 for these, and else by 0, false, null or an empty list.
_OFF_AT_ONE = {
    "encoder_repetition_penalty", "length_penalty", "num_beam_groups", "num_beams",
    "num_return_sequences", "typical_p",
}  # fmt: skip


def _number(config: Settings, key: str) -> float:
    kind, least, most, default = _NUMBERS[key]
    value = config.get(key)
    if value is None:
        return default
    if not (isinstance(value, (int, kind)) and least <= value <= most):
        raise ConversionError(f'generation_config.json: "{key}" cannot be {value!r}')
    return value


def compile_sampling(config: Settings) -> schema.SamplingT:
    for key in sorted(config.keys() - {*_NUMBERS, *_WITHOUT_EFFECT, "do_sample", "eos_token_id"}):
        if config[key] not in (None, 1) if key in _OFF_AT_ONE else config[key]:
            raise ConversionError(
                f'generation_config.json: "{key}" is not supported; remove it to do without'
            )
    samples = bool(config.get("do_sample"))
    return table(
        schema.SamplingT,
        maxTokens=_number(config, "max_new_tokens"),
        topK=_number(config, "top_k") if samples or "top_k" in config else 0,
        temperature=_number(config, "temperature") if samples else 0,
        topP=_number(config, "top_p"),
        minP=_number(config, "min_p"),
        repetitionPenalty=_number(config, "repetition_penalty"),
    )
