"""Reading a tokenizer, and the settings that lie beside it."""

from __future__ import annotations

import json
from pathlib import Path

from tokenizers import AddedToken, Tokenizer

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.text.tables import Settings


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ConversionError(f"cannot read {path.name}: {error}") from None


def read_settings(path: Path) -> Settings:
    """A file that is not there sets nothing."""
    try:
        settings = json.loads(read_text(path)) if path.exists() else {}
    except (ValueError, RecursionError) as error:
        raise ConversionError(f"{path.name} is not valid JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ConversionError(f"{path.name} does not hold a JSON object")
    return settings


def named_tokens(config: Settings) -> dict[str, str]:
    """Such as "bos_token". Each is given as its text, or as an object that holds it."""
    named = {
        key: value.get("content") if isinstance(value, dict) else value
        for key, value in config.items()
        if key.endswith("_token")
    }
    return {key: text for key, text in named.items() if isinstance(text, str)}


def tokenizer_config(folder: Path) -> Settings:
    return {
        **read_settings(folder / "special_tokens_map.json"),
        **read_settings(folder / "tokenizer_config.json"),
    }


def read_tokenizer_json(path: Path) -> str:
    if not path.exists():
        raise ConversionError(
            f"{path.name} is missing; transformers writes a tokenizer.json with "
            "AutoTokenizer.from_pretrained(folder).save_pretrained(folder)"
        )
    return read_text(path)


def load_tokenizer(source: str, config: Settings) -> Tokenizer:
    """With the tokens that only tokenizer_config.json lists, which transformers adds too."""
    try:
        tokenizer = Tokenizer.from_str(source)
        known = tokenizer.get_added_tokens_decoder()
        listed = {int(key): x for key, x in (config.get("added_tokens_decoder") or {}).items()}
        tokenizer.add_tokens([AddedToken(**listed[i]) for i in sorted(listed.keys() - known)])
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the package is not even an Exception
        raise ConversionError(f"cannot read the tokenizer in tokenizer.json: {error}") from None
    return tokenizer
