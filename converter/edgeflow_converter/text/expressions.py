"""Parses a tokenizer's regular expression, which is in Oniguruma's syntax, into a tree."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.text import characters
from edgeflow_converter.text.characters import CharacterSet


@dataclass(frozen=True)
class OneOf:
    members: CharacterSet


@dataclass(frozen=True)
class Ahead:
    """Takes no character, but asks that the next be in the set or, if negated, that it be not."""

    members: CharacterSet
    negated: bool


@dataclass(frozen=True)
class Series:
    parts: tuple[Expression, ...]


@dataclass(frozen=True)
class Choice:
    """The first option that leads to a match wins."""

    options: tuple[Expression, ...]


@dataclass(frozen=True)
class Repeat:
    body: Expression
    least: int
    most: int | None
    greedy: bool = True


Expression: TypeAlias = OneOf | Ahead | Series | Choice | Repeat

_CLASS_ESCAPE = re.compile(
    r"\.|\\(?:[sSdDwWhHtnrfvae]|[pP]\{[^}]*\}|x\{[0-9a-fA-F]+\}|x[0-7][0-9a-fA-F]|u[0-9a-fA-F]{4})"
)
_LITERAL = re.compile(r"\\([^0-9A-Za-z])|([^\\^$()\[|?*+{.])")
_GROUP = re.compile(r"\((\?:|\?i:|\?=|\?!|(?!\?))")
_QUANTIFIER = re.compile(r"([?*+])([?+]?)|\{(\d{1,3})(,(\d{0,3}))?\}")
_BRACKET_OPENING = re.compile(r"\[\^?\]?")
_BRACKET_MEMBER = re.compile(r"\\.|[^\[\]]", re.DOTALL)
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
# Without regard to case, each of these also matches one character, such as "ß" or "ﬁ".
_LIGATURES = ("ss", "st", "ff", "fi", "fl")


def literal(text: str) -> Expression:
    return Series(tuple(OneOf(characters.set_of(character)) for character in text))


def can_be_empty(expression: Expression) -> bool:
    match expression:
        case Series(parts):
            return all(map(can_be_empty, parts))
        case Choice(options):
            return any(map(can_be_empty, options))
        case Repeat(body, least):
            return least == 0 or can_be_empty(body)
    return isinstance(expression, Ahead)


def parse(source: str) -> Expression:
    parser = _Parser(source)
    expression = parser.choice(ignore_case=False)
    if parser.place < len(source):
        parser.refuse("this bracket")
    return expression


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.place = 0

    def refuse(self, what: str) -> NoReturn:
        raise ConversionError(
            f"the pattern {self.source!r} is not supported: {what}, at character {self.place + 1}"
        )

    def take(self, form: re.Pattern[str]) -> re.Match[str] | None:
        if found := form.match(self.source, self.place):
            self.place = found.end()
        return found

    def skip(self, symbol: str) -> bool:
        found = self.source.startswith(symbol, self.place)
        self.place += found
        return found

    def choice(self, ignore_case: bool) -> Expression:
        options = [self.series(ignore_case)]
        while self.skip("|"):
            options.append(self.series(ignore_case))
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def series(self, ignore_case: bool) -> Expression:
        parts = []
        while self.place < len(self.source) and self.source[self.place] not in "|)":
            parts.append(self.repeated(self.atom(ignore_case)))
        return parts[0] if len(parts) == 1 else Series(tuple(parts))

    def repeated(self, body: Expression) -> Expression:
        found = self.take(_QUANTIFIER)
        if not found:
            return body
        if can_be_empty(body):
            self.refuse("a repeat of what may be empty")
        symbol, manner, least, comma, most = found.groups()
        if not symbol:
            limit = int(most) if most else None if comma else int(least)
            if limit is not None and limit < int(least):
                self.refuse("a count that runs backwards")
            return Repeat(body, int(least), limit)
        if manner != "+":
            return Repeat(body, *_COUNTS[symbol], greedy=not manner)
        # A possessive repeat gives nothing back, so it only stops where it cannot go on.
        if not isinstance(body, OneOf):
            self.refuse("a possessive repeat of more than one character")
        stop = Ahead(body.members, negated=True)
        if symbol == "?":
            return Choice((body, stop))
        return Series((Repeat(body, *_COUNTS[symbol]), stop))

    def atom(self, ignore_case: bool) -> Expression:
        start = self.place
        if group := self.take(_GROUP):
            return self.group(group[1], ignore_case)
        if self.skip("$"):
            return Ahead(characters.matched_by(r"[^\n]"), negated=True)
        if found := self.take(_LITERAL):
            character = found[1] or found[2]
            if not ignore_case:
                return OneOf(characters.set_of(character))
            if not character.isascii() or self.source[start : start + 2].lower() in _LIGATURES:
                self.refuse("letters whose other case may have another length")
            return OneOf(characters.in_either_case(character))
        if not (self.take(_CLASS_ESCAPE) or self.brackets()):
            self.refuse(repr(self.source[start : start + 4]))
        members = self.source[start : self.place]
        return OneOf(characters.matched_by(f"(?i:{members})" if ignore_case else members))

    def group(self, kind: str, ignore_case: bool) -> Expression:
        inner = self.choice(ignore_case or kind == "?i:")
        if not self.skip(")"):
            self.refuse("a group that is not closed")
        if kind not in ("?=", "?!"):
            return inner
        if not isinstance(inner, OneOf):
            self.refuse("looking ahead by more than one character")
        return Ahead(inner.members, negated=kind == "?!")

    def brackets(self) -> bool:
        """Passes over a class in brackets, which may hold others, if one starts here."""
        if not self.take(_BRACKET_OPENING):
            return False
        while not self.skip("]"):
            if not (self.take(_BRACKET_MEMBER) or self.brackets()):
                self.refuse("a class that is not closed")
        return True
