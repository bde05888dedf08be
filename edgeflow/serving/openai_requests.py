"""Reading OpenAI's requests for completions. Each field is honoured or refused."""

from __future__ import annotations

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from edgeflow.serving.limits import Refusal
from edgeflow.serving.payloads import Json, JsonObject
from edgeflow_runtime import Generator, Reply
from edgeflow_runtime.text_arguments import ReplyOptions

_Value = TypeVar("_Value")
_TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    str: "a string",
    list: "a list",
    dict: "an object",
}
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
# OpenAI's default for /v1/completions. A chat's reply has no limit by default.
_COMPLETION_TOKENS = 16
# They label a request for OpenAI's own records, and ask nothing of the reply.
_LABELS = ("user", "safety_identifier", "prompt_cache_key")

# Features that the server lacks, each with the values that do not ask for it. Many clients send
# those. Any other field that is not read here is refused, unless it is null.
_Unsupported = Mapping[str, Sequence[Json]]
_UNSUPPORTED: _Unsupported = {
    "n": [1],
    "frequency_penalty": [0],
    "presence_penalty": [0],
    "logit_bias": [{}],
}
_UNSUPPORTED_IN_CHATS: _Unsupported = {
    **_UNSUPPORTED,
    "logprobs": [False],
    "top_logprobs": [0],
    "tools": [[]],
    "tool_choice": ["none", "auto"],
    "parallel_tool_calls": [False, True],
    "response_format": [{"type": "text"}],
    "modalities": [["text"]],
    "service_tier": ["auto", "default"],
    "store": [False],
    "metadata": [{}],
}
_UNSUPPORTED_IN_COMPLETIONS: _Unsupported = {
    **_UNSUPPORTED,
    "best_of": [1],
    "echo": [False],
    "suffix": [""],
}


@dataclass(frozen=True)
class Completion:
    """A decoded request."""

    # The prompt as one string, by which to find a generator that has read its beginning.
    prompt: str
    begin: Callable[[Generator], Reply]
    is_streamed: bool
    streams_usage: bool


class Fields:
    """A JSON object whose fields are taken one by one, so that none can be overlooked."""

    def __init__(self, given: Json, path: str = "") -> None:
        if not isinstance(given, dict):
            raise Refusal(f'"{path}" must be an object', field=path)
        self._prefix = f"{path}." if path else ""
        self._left: JsonObject = {key: value for key, value in given.items() if value is not None}

    def refusal(self, key: str, problem: str) -> Refusal:
        return Refusal(f'"{self._prefix}{key}" {problem}', field=self._prefix + key)

    def optional(self, key: str, kind: type[_Value]) -> _Value | None:
        value = self._left.pop(key, None)
        if value is None or type(value) is kind:
            return value
        raise self.refusal(key, f"must be {_TYPE_NAMES[kind]}")

    def required(self, key: str, kind: type[_Value]) -> _Value:
        if (value := self.optional(key, kind)) is None:
            raise self.refusal(key, "is required")
        return value

    def number(self, key: str) -> float | None:
        value = self._left.pop(key, None)
        if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
            return value
        raise self.refusal(key, "must be a number")

    def one_or_many(self, key: str) -> list[Json]:
        value = self._left.pop(key, [])
        return value if isinstance(value, list) else [value]

    def strings(self, key: str) -> list[str]:
        values = self.one_or_many(key)
        strings = [value for value in values if isinstance(value, str)]
        if len(strings) < len(values):
            raise self.refusal(key, "must be a string or a list of strings")
        return strings

    def refuse_the_rest(self, unsupported: _Unsupported) -> None:
        for key, value in self._left.items():
            if key not in unsupported:
                raise self.refusal(key, "is not supported")
            if value not in unsupported[key]:
                allowed = " or ".join(map(json.dumps, unsupported[key]))
                raise self.refusal(key, f"is supported only as {allowed}")


def chat(request: Fields) -> Completion:
    entries = request.required("messages", list)
    messages = [_message(entry, f"messages[{i}]") for i, entry in enumerate(entries)]
    options = _options(request, default_max_tokens=None)
    if (newer := request.optional("max_completion_tokens", int)) is not None:
        if options["max_tokens"] not in (None, newer):
            raise request.refusal("max_completion_tokens", 'differs from "max_tokens"')
        options["max_tokens"] = newer
    streaming = _streaming(request)
    request.refuse_the_rest(_UNSUPPORTED_IN_CHATS)
    prompt = "".join(f"{message['role']}\n{message['content']}\n" for message in messages)
    return Completion(prompt, lambda generator: generator.chat(messages, **options), *streaming)


def completion(request: Fields) -> Completion:
    prompts = request.strings("prompt")
    if len(prompts) != 1:
        raise request.refusal("prompt", "must be one string")
    (prompt,) = prompts
    options = _options(request, default_max_tokens=_COMPLETION_TOKENS)
    streaming = _streaming(request)
    request.refuse_the_rest(_UNSUPPORTED_IN_COMPLETIONS)
    return Completion(prompt, lambda generator: generator.generate(prompt, **options), *streaming)


def _message(entry: Json, path: str) -> dict[str, str]:
    message = Fields(entry, path)
    role = message.required("role", str)
    if role not in _ROLES:
        raise message.refusal("role", f"must be one of {', '.join(_ROLES)}")
    parts = message.one_or_many("content")
    message.refuse_the_rest({"tool_calls": [[]], "annotations": [[]]})
    if not parts:
        raise message.refusal("content", "is required")
    texts = [_text(part, f"{path}.content[{i}]") for i, part in enumerate(parts)]
    return {"role": _ROLES[role], "content": "\n".join(texts)}


def _text(entry: Json, path: str) -> str:
    if isinstance(entry, str):
        return entry
    part = Fields(entry, path)
    if part.required("type", str) != "text":
        raise part.refusal("type", 'is supported only as "text"')
    text = part.required("text", str)
    part.refuse_the_rest({})
    return text


def _options(request: Fields, default_max_tokens: int | None) -> ReplyOptions:
    """The generator checks their ranges. Without a seed, each request gets a reply of its own."""
    for label in _LABELS:
        request.optional(label, str)
    max_tokens, seed = request.optional("max_tokens", int), request.optional("seed", int)
    return {
        "max_tokens": default_max_tokens if max_tokens is None else max_tokens,
        "temperature": request.number("temperature"),
        "top_k": request.optional("top_k", int),
        "top_p": request.number("top_p"),
        "min_p": request.number("min_p"),
        "repetition_penalty": request.number("repetition_penalty"),
        "seed": secrets.randbits(64) if seed is None else seed % 2**64,
        "stop": request.strings("stop"),
    }


def _streaming(request: Fields) -> tuple[bool, bool]:
    """Whether the reply is streamed, and whether its usage is."""
    is_streamed = bool(request.optional("stream", bool))
    options = Fields(request.optional("stream_options", dict) or {}, "stream_options")
    streams_usage = bool(options.optional("include_usage", bool))
    options.refuse_the_rest({"include_obfuscation": [False]})
    return is_streamed, streams_usage
