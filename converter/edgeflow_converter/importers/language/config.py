"""config.json, read so that no key is overlooked."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

from edgeflow_converter.errors import ConversionError

# These concern training, sampling, storage or the tool that wrote the file, and change no score.
_HARMLESS = (
    "_*", "*_version", "*_token_id", "*dropout", "*_pdrop", "*dtype", "summary_*", "unsloth_*",
    "architectures", "attn_implementation", "auto_map", "cache_implementation",
    "chunk_size_feed_forward", "gradient_checkpointing", "id2label", "initializer_range",
    "is_decoder", "is_llama_config", "label2id", "n_ctx", "name_or_path", "num_labels",
    "output_attentions", "output_hidden_states", "output_past", "pretraining_tp", "problem_type",
    "reorder_and_upcast_attn", "return_dict", "task_specific_params", "tf_legacy_loss",
    "tokenizer_class", "torchscript", "transformers.js_config", "use_bfloat16", "use_cache",
    "*_penalty", "*_ngram_size", "do_sample", "early_stopping", "max_length", "min_length",
    "num_beam_groups", "num_beams", "num_return_sequences", "output_scores",
    "remove_invalid_values", "return_dict_in_generate", "temperature", "top_k", "top_p",
    "typical_p",
)  # fmt: skip


def read_json(path: Path) -> dict[str, object]:
    try:
        entries = json.loads(path.read_bytes())
    except OSError as error:
        raise ConversionError(f"cannot read {path.name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ConversionError(f"{path.name} is not valid JSON: {error}") from None
    if not isinstance(entries, dict):
        raise ConversionError(f"{path.name} does not hold a JSON object")
    return entries


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf


class Config:
    """Checks each value as it is asked for. `require_all_read` then refuses any other key.

    A key that is absent has its value in `defaults`. One that is null has the caller's `otherwise`.
    """

    def __init__(self, entries: Mapping[str, object], prefix: str = "") -> None:
        self._entries = entries
        self._prefix = prefix
        self._read: set[str] = set()
        self._sections: list[Config] = []
        self.defaults: Mapping[str, object] = {}

    def get(self, key: str, otherwise: object = None) -> object:
        self._read.add(key)
        value = self._entries.get(key, self.defaults.get(key))
        return otherwise if value is None else value

    def has(self, key: str) -> bool:
        return self.get(key) is not None

    def ignore(self, *keys: str) -> None:
        self._read.update(keys)

    def refuse(self, key: str, requirement: str) -> NoReturn:
        found = json.dumps(self.get(key))[:80] if self.has(key) else "missing"
        raise ConversionError(f'"{self._prefix}{key}" in config.json is {found}; {requirement}')

    def count(self, key: str, otherwise: int | None = None, *, least: int = 1) -> int:
        value = self.get(key, otherwise)
        if not isinstance(value, int) or isinstance(value, bool) or not least <= value < 2**31:
            self.refuse(key, f"it must be a whole number of {least} or more")
        return value

    def number(self, key: str, otherwise: float | None = None) -> float:
        value = self.get(key, otherwise)
        if not isinstance(value, int | float) or not _is_positive(value):
            self.refuse(key, "it must be a positive number")
        return float(value)

    def numbers(self, key: str, length: int) -> list[float]:
        values = self.get(key)
        if not (
            isinstance(values, list) and len(values) == length and all(map(_is_positive, values))
        ):
            self.refuse(key, f"it must be a list of {length} positive numbers")
        return values

    def flag(self, key: str, otherwise: bool = False) -> bool:
        value = self.get(key, otherwise)
        if not isinstance(value, bool):
            self.refuse(key, "it must be true or false")
        return value

    def choice(self, key: str, choices: Mapping[str, object], otherwise: str | None = None) -> str:
        value = self.get(key, otherwise)
        if not isinstance(value, str) or value not in choices:
            self.refuse(key, f"those that are supported are {', '.join(choices)}")
        return value

    def require(self, key: str, supported: object) -> None:
        """For a switch of which only one position is implemented."""
        if self.get(key, supported) != supported:
            self.refuse(key, f"only {json.dumps(supported)} is supported")

    def section(self, key: str) -> Config:
        entries = self.get(key, {})
        if not isinstance(entries, dict):
            self.refuse(key, "it must be an object")
        self._sections.append(Config(entries, f"{self._prefix}{key}."))
        return self._sections[-1]

    def require_all_read(self) -> None:
        for key, value in self._entries.items():
            harmless = value is None or any(fnmatchcase(key, each) for each in _HARMLESS)
            if key not in self._read and not harmless:
                self.refuse(key, "that key is not understood, and it may change the results")
        for section in self._sections:
            section.require_all_read()
