"""Renders a chat template as transformers does, in Jinja's sandbox."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment


class Message(NamedTuple):
    role: str
    content: str


class TemplateFailure(Exception):
    """The template cannot be read, or does not take a conversation."""


class _GenerationBlocks(Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


class Template:
    """The runtime has no clock, so a date in a template is that of the conversion."""

    def __init__(self, source: str, named_tokens: Mapping[str, str]) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationBlocks]
        )
        environment.filters["tojson"] = _to_json
        known: dict[str, object] = {**named_tokens, "raise_exception": _raise_exception}
        known["strftime_now"] = datetime.now().strftime
        try:
            self._template = environment.from_string(source, globals=known)
        except (TemplateError, RecursionError) as error:
            raise TemplateFailure(str(error)) from None
        constants = (node.value for node in environment.parse(source).find_all(nodes.Const))
        # The strings in its expressions, which are all that it can look for in a message.
        self.strings = sorted({value for value in constants if isinstance(value, str) and value})

    def render(self, messages: Sequence[Message]) -> str:
        """The prompt for a reply to these messages."""
        try:
            return self._template.render(
                messages=[message._asdict() for message in messages],
                add_generation_prompt=True,
                tools=None,
                documents=None,
            )
        except Exception as error:  # a template's expressions can raise anything
            raise TemplateFailure(str(error)) from None
