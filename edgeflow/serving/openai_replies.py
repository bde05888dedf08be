"""The objects that OpenAI's API answers with."""

from __future__ import annotations

import secrets
import time
from abc import ABC, abstractmethod

from edgeflow.serving.limits import Refusal
from edgeflow.serving.models import Version
from edgeflow_runtime import Reply

Content = dict[str, object]


def model(name: str, version: Version) -> Content:
    return {"id": name, "object": "model", "created": version.loaded_at, "owned_by": "edgeflow"}


def error(refusal: Refusal) -> Content:
    is_unknown_model = refusal.status == 404 and refusal.field == "model"
    details = {
        "message": str(refusal),
        "type": "server_error" if refusal.status >= 500 else "invalid_request_error",
        "param": refusal.field,
        "code": "model_not_found" if is_unknown_model else None,
    }
    return {"error": details}


class Answer(ABC):
    """One request's reply, either whole or as the chunks of a stream."""

    id_prefix: str
    whole_kind: str
    chunk_kind: str

    def __init__(self, name: str) -> None:
        self._head = {
            "id": f"{self.id_prefix}-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": name,
        }

    def whole(self, text: str, reply: Reply) -> Content:
        choices = [_choice(self._whole_text(text), reply)]
        return {**self._head, "object": self.whole_kind, "choices": choices, "usage": _usage(reply)}

    def chunk(self, text: str, *, is_first: bool, ended: Reply | None = None) -> Content:
        choices = [_choice(self._chunk_text(text, is_first), ended)]
        return {**self._head, "object": self.chunk_kind, "choices": choices}

    def usage_chunk(self, reply: Reply) -> Content:
        return {**self._head, "object": self.chunk_kind, "choices": [], "usage": _usage(reply)}

    @abstractmethod
    def _whole_text(self, text: str) -> Content: ...

    @abstractmethod
    def _chunk_text(self, text: str, is_first: bool) -> Content: ...


class ChatAnswer(Answer):
    id_prefix, whole_kind, chunk_kind = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def _whole_text(self, text: str) -> Content:
        return {"message": {"role": "assistant", "content": text, "refusal": None}}

    def _chunk_text(self, text: str, is_first: bool) -> Content:
        return {"delta": {"role": "assistant", "content": text} if is_first else {"content": text}}


class TextAnswer(Answer):
    id_prefix, whole_kind, chunk_kind = "cmpl", "text_completion", "text_completion"

    def _whole_text(self, text: str) -> Content:
        return {"text": text}

    def _chunk_text(self, text: str, is_first: bool) -> Content:
        return {"text": text}


def _choice(text: Content, ended: Reply | None) -> Content:
    reason = None
    if ended is not None:
        reason = "length" if ended.ending in ("max_tokens", "context_full") else "stop"
    return {"index": 0, **text, "logprobs": None, "finish_reason": reason}


def _usage(reply: Reply) -> Content:
    return {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.written_tokens,
        "total_tokens": reply.prompt_tokens + reply.written_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.reused_tokens},
    }
