"""The steps before a network that reads text.

The runtime tokenizes and truncates. The graph makes the network's inputs from the ids.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, TypeAlias, get_args

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import TextTables, Value, constant
from edgeflow_converter.ir.task import Medium, NetworkInput, Prepared

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Role: TypeAlias = Literal["ids", "mask", "type_ids", "positions"]
Side: TypeAlias = Literal["right", "left"]

# The names that transformers gives to a model's inputs.
_STANDARD_ROLES: Mapping[str, Role] = {
    "input_ids": "ids",
    "attention_mask": "mask",
    "token_type_ids": "type_ids",
    "position_ids": "positions",
}


def roles_of(ports: Sequence[NetworkInput], stated: Mapping[str, Role]) -> dict[str, Role]:
    """What each input is given. A network's only input takes the ids."""
    names, choices = [port.name for port in ports], ", ".join(get_args(Role))
    for name, role in stated.items():
        if name not in names:
            raise ConversionError(f'the network has no input "{name}"; it has {", ".join(names)}')
        if role not in get_args(Role):
            raise ConversionError(f'the role of "{name}" must be one of {choices}, not {role!r}')
    only: dict[str, Role] = {names[0]: "ids"} if len(names) == 1 else {}
    known = {**only, **_STANDARD_ROLES, **stated}
    if unknown := [name for name in names if name not in known]:
        raise ConversionError(
            f'say what the input "{unknown[0]}" takes ({choices}), '
            f"with the preprocess option text_inputs.{unknown[0]}"
        )
    roles = {name: known[name] for name in names}
    if "ids" not in roles.values():
        raise ConversionError("none of the network's inputs takes the ids of a text")
    return roles


def fixed_length(ports: Sequence[NetworkInput]) -> int | None:
    """The number of tokens that the network takes, unless that is free."""
    for port in ports:
        if len(port.shape) not in (1, 2):
            raise ConversionError(
                f'the input "{port.name}" has the shape {list(port.shape)}, '
                "but a text's tokens are [batch, length] or [length]"
            )
    return next((port.shape[-1] for port in ports if isinstance(port.shape[-1], int)), None)


@dataclass(frozen=True)
class TextSteps:
    """Its context holds "mask", float32 [length], which is 1 for a token and 0 for padding."""

    # The text of a tokenizer.json. Its own padding and truncation give way to the fields below.
    tokenizer_json: str = field(repr=False)
    # With the special tokens.
    max_length: int
    # The side on which a longer text loses tokens.
    truncation_side: Side = "right"
    # Put in front of each text, such as "query: ".
    prefix: str = ""
    lower_case: bool = False
    # The role of each input by its name. Those with the names that transformers uses need none.
    text_inputs: Mapping[str, Role] = field(default_factory=dict)
    # Pads on the right with this id: to the network's length if that is fixed, else to max_length.
    padded_with: int | None = None
    medium: ClassVar[Medium] = Medium.TEXT

    def __post_init__(self) -> None:
        if self.padded_with is not None and self.padded_with < 0:
            raise ConversionError(f"no token has the id {self.padded_with}")
        if any("\ud800" <= each <= "\udfff" for each in self.prefix):
            raise ConversionError(f"the prefix {self.prefix!a} is not valid Unicode")
        if self.truncation_side not in get_args(Side):
            raise ConversionError(
                f'the side to truncate must be "right" or "left", not {self.truncation_side!r}'
            )

    @cached_property
    def tokenizer(self) -> Tokenizer:
        from edgeflow_converter.text.files import load_tokenizer
        from edgeflow_converter.text.tokenizing import lower_case_first

        tokenizer = load_tokenizer(self.tokenizer_json, {})
        if self.lower_case:
            lower_case_first(tokenizer)
        return tokenizer

    @cached_property
    def text(self) -> TextTables:
        from edgeflow_converter.text.tokenizing import compile_encoder

        return compile_encoder(
            self.tokenizer,
            max_length=self.max_length,
            prefix=self.prefix,
            truncates_left=self.truncation_side == "left",
            may_be_empty=self.padded_with is not None,
        )

    def apply(self, sample: Mapping[str, Value], ports: Sequence[NetworkInput]) -> Prepared:
        roles = roles_of(ports, self.text_inputs)
        if "type_ids" in roles.values():
            self._require_one_type()
        ids, count = sample["ids"], arrays.size(sample["ids"], 0)
        length = self._padded_length(ports)
        if length is not None and self.padded_with is not None:
            padding = arrays.full([length], self.padded_with, np.int32)
            ids = arrays.take(arrays.concatenate([ids, padding], 0), np.arange(length))
        positions = constant(p.iota(arrays.size(ids, 0)))
        mask = arrays.full_like(ids, 1) if length is None else positions < count
        given: dict[Role, Value] = {
            "ids": ids,
            "mask": mask,
            "type_ids": arrays.full_like(ids, 0),
            "positions": positions,
        }
        feeds = {}
        for port in ports:
            x = given[roles[port.name]]
            feeds[port.name] = arrays.expand_dims(x, 0) if len(port.shape) == 2 else x
        return Prepared(feeds, {"mask": arrays.cast(mask, np.float32)})

    def _padded_length(self, ports: Sequence[NetworkInput]) -> int | None:
        length = fixed_length(ports)
        if length is None:
            return None if self.padded_with is None else self.max_length
        if self.max_length > length:
            raise ConversionError(
                f"the network takes {length} tokens, so a text cannot have {self.max_length}"
            )
        if self.padded_with is None:
            raise ConversionError(f"the network takes {length} tokens, but no token pads a text")
        return length

    def _require_one_type(self) -> None:
        from edgeflow_converter.text.tokenizing import frame_of

        if frame_of(self.tokenizer).type_ids != {0}:
            raise ConversionError(
                "a tokenizer that gives one text other type ids than 0 is not supported"
            )
