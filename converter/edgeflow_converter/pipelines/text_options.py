"""The steps for text, from the options of `convert` and the tokenizer's own files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir.task import NetworkInput
from edgeflow_converter.pipelines.pooling import Embedding, Pooling
from edgeflow_converter.pipelines.text import Role, Side, TextSteps, fixed_length, roles_of

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from edgeflow_converter.text.tables import Settings

# transformers writes a far larger number where a model has no known limit.
_LONGEST_STATED_LENGTH = 2**31 - 1


def text_steps(
    ports: Sequence[NetworkInput],
    *,
    tokenizer: str | os.PathLike[str],
    max_length: int | None = None,
    truncation_side: Side | None = None,
    prefix: str = "",
    lower_case: bool = False,
    text_inputs: Mapping[str, Role] | None = None,
) -> TextSteps:
    """`tokenizer` is a tokenizer.json or its folder. The settings beside it are read too."""
    from edgeflow_converter.text import files

    path = Path(tokenizer)
    path = path / "tokenizer.json" if path.is_dir() else path
    config = files.tokenizer_config(path.parent)
    loaded = files.load_tokenizer(files.read_tokenizer_json(path), config)
    roles, length = roles_of(ports, text_inputs or {}), fixed_length(ports)
    has_mask = "mask" in roles.values()
    if length is None and not has_mask:
        # The network then sees the padding, so the tokenizer's own length matters.
        length = (loaded.padding or {}).get("length")
    if max_length is None:
        max_length = _stated_length(loaded, config) if length is None else length
    elif max_length < 1:
        raise ConversionError(f"max_length must be a positive whole number, not {max_length!r}")
    truncation: Settings = loaded.truncation or {}
    side: Side = truncation.get("direction") or config.get("truncation_side") or "right"
    return TextSteps(
        loaded.to_str(),
        max_length,
        truncation_side=truncation_side or side,
        prefix=prefix,
        lower_case=lower_case,
        text_inputs=roles,
        padded_with=None if length is None else _padding_token(loaded, config, has_mask),
    )


def embedding_steps(
    *,
    pooling: Pooling | Literal["none"] = "none",
    normalize: bool = False,
    output: str | None = None,
) -> Embedding:
    """`pooling` is "none" for an output that is one vector already."""
    return Embedding(() if pooling == "none" else (pooling,), normalize, output)


def _stated_length(tokenizer: Tokenizer, config: Settings) -> int:
    length = (tokenizer.truncation or {}).get("max_length", config.get("model_max_length"))
    if not isinstance(length, int) or length > _LONGEST_STATED_LENGTH:
        raise ConversionError(
            "the tokenizer does not say how many tokens the network can take; "
            "give the preprocess option max_length"
        )
    return length


def _padding_token(tokenizer: Tokenizer, config: Settings, has_mask: bool) -> int:
    from edgeflow_converter.text.files import named_tokens

    padding = tokenizer.padding or {}
    if padding.get("direction", config.get("padding_side")) == "left":
        raise ConversionError("a tokenizer that pads on the left is not supported")
    named = named_tokens(config).get("pad_token")
    token: int | None = padding.get("pad_id", tokenizer.token_to_id(named) if named else None)
    if token is None and not has_mask:
        raise ConversionError(
            "the network takes a fixed number of tokens and no mask, "
            'but tokenizer.json has no "padding" to say which token fills the rest'
        )
    # Under a mask any token will do.
    return token or 0
