"""From a request's JSON to arrays that are exactly what a signature takes."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

from edgeflow.serving.limits import Refusal
from edgeflow_converter.ir import Array
from edgeflow_converter.samples import InputSpec, SampleError, Spec, fitting
from edgeflow_converter.samples.streams import require_names


@dataclass(frozen=True)
class Call:
    """A decoded request, and how to write its results in the form that it asked for."""

    signature: str
    feeds: dict[str, Array]
    reply: Callable[[dict[str, Array]], Response]


def parse_object(body: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"the body is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise Refusal("the body must be a JSON object")
    return parsed


def to_json(content: Any) -> bytes:
    """With NaN and Infinity as bare words, as TensorFlow Serving writes them."""
    return json.dumps(content, separators=(",", ":")).encode()


def json_reply(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


def feeds_for(given: Mapping[str, Any], specs: Sequence[Spec]) -> dict[str, Array]:
    """Nothing is guessed: no axis is added, and an integer input takes its integers."""
    try:
        require_names(given, specs)
        feeds = {}
        for spec in specs:
            array = fitting.as_numbers(given[spec.name], spec)
            if not fitting.fits(array.shape, spec.shape):
                raise fitting.shape_error(array, spec, hint=False)
            feeds[spec.name] = fitting.with_dtype(array, InputSpec(spec.name, spec.dtype, ()))
    except SampleError as error:
        raise Refusal(str(error)) from None
    return feeds


def sizes_of(spec: Spec) -> list[int]:
    return [size if isinstance(size, int) else -1 for size in spec.shape]
