"""Checks the types of a generator's arguments. The runtime checks their ranges."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import TypedDict

from edgeflow_runtime.errors import InputError

_INT32 = range(-(2**31), 2**31)
_WHOLE_OPTIONS = {"max_tokens": range(2**31), "top_k": range(2**31), "seed": range(2**64)}
_REAL_OPTIONS = ("temperature", "top_p", "min_p", "repetition_penalty")


class ReplyOptions(TypedDict, total=False):
    """What is left out, or is None, is as the model's makers chose."""

    max_tokens: int | None
    # 0 always takes the best token.
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    # 0 if it is left out, so that the same call gives the same reply.
    seed: int | None
    # The reply ends before any of these strings.
    stop: str | Iterable[str] | None


def as_utf8(what: str, text: object) -> bytes:
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{what} has half a surrogate pair, at character {error.start}") from None


def _as_list(what: str, items: object) -> list[object]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"{what} must be a list, not {type(items).__name__}")
    return list(items)


def as_tokens(ids: object) -> list[int]:
    tokens = []
    for each in _as_list("the tokens", ids):
        if not isinstance(each, Integral) or int(each) not in _INT32:
            raise InputError(f"there is no token {each!r}")
        tokens.append(int(each))
    return tokens


def as_messages(messages: object) -> list[tuple[bytes, bytes]]:
    pairs = []
    for message in _as_list("the messages", messages):
        if not isinstance(message, Mapping) or message.keys() != {"role", "content"}:
            raise InputError('a message is a dict with just the keys "role" and "content"')
        # The runtime reads a role up to its first zero, and must refuse the whole of it.
        role = as_utf8("a message's role", message["role"]).replace(b"\0", b"\\0")
        pairs.append((role, as_utf8("a message's content", message["content"])))
    return pairs


def _as_number(name: str, value: object) -> float:
    if name in _WHOLE_OPTIONS:
        allowed = _WHOLE_OPTIONS[name]
        if isinstance(value, Integral) and int(value) in allowed:
            return int(value)
        raise InputError(f"{name} must be a whole number from 0 to {allowed[-1]}, not {value!r}")
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"{name} must be finite") from None


def as_options(options: ReplyOptions) -> tuple[dict[str, float], list[bytes]]:
    """The numbers that are given, and the stop strings."""
    known = [*_WHOLE_OPTIONS, *_REAL_OPTIONS, "stop"]
    for name in options.keys() - known:
        raise InputError(f'there is no option "{name}"; there are {", ".join(known)}')
    given = {name: value for name, value in options.items() if value is not None}
    stop = given.pop("stop", ())
    stops = [stop] if isinstance(stop, str) else _as_list("stop", stop)
    numbers = {name: _as_number(name, value) for name, value in given.items()}
    return numbers, [as_utf8("a stop string", each) for each in stops]
