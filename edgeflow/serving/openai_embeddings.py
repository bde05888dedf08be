"""OpenAI's requests for embeddings, and their replies. Each field is honoured or refused."""

from __future__ import annotations

import base64
from dataclasses import dataclass

from starlette.responses import Response

from edgeflow.serving.openai_requests import Fields
from edgeflow.serving.replies import json_reply
from edgeflow.serving.scheduler import Arrays
from edgeflow_converter.ir import Array

# OpenAI's own limit.
_MOST_TEXTS = 2048


@dataclass(frozen=True)
class EmbeddingCall:
    """A decoded request for the model `name`."""

    name: str
    texts: list[str]
    in_base64: bool

    @property
    def outputs(self) -> dict[str, bool]:
        return {"embeddings": self.in_base64}

    def reply(self, results: Arrays) -> Response:
        """`results` are those of an EmbeddingJob."""
        read, dropped = int(results["read_tokens"].sum()), results["dropped_tokens"]
        data = (
            {
                "object": "embedding",
                "index": index,
                "embedding": _as_base64(vector) if self.in_base64 else vector,
                "truncated_tokens": dropped[index],
            }
            for index, vector in enumerate(results["embeddings"])
        )
        usage = {"prompt_tokens": read, "total_tokens": read, "truncated_tokens": dropped.sum()}
        return json_reply({"object": "list", "data": data, "model": self.name, "usage": usage})


def decode(request: Fields, name: str, size: int) -> EmbeddingCall:
    """`size` is that of the model's embeddings."""
    texts = request.strings("input")
    if not 0 < len(texts) <= _MOST_TEXTS:
        raise request.refusal("input", f"must hold from 1 to {_MOST_TEXTS} texts")
    encoding = request.optional("encoding_format", str)
    if encoding not in (None, "float", "base64"):
        raise request.refusal("encoding_format", 'must be "float" or "base64"')
    request.optional("user", str)
    # The start of a vector is an embedding only if the model was trained for that.
    request.refuse_the_rest({"dimensions": [size]})
    return EmbeddingCall(name, texts, encoding == "base64")


def _as_base64(vector: Array) -> str:
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()
