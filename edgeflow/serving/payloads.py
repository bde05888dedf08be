"""From a request's JSON to arrays that are exactly what a signature takes."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from starlette.responses import Response

from edgeflow.serving.limits import Limits, Refusal
from edgeflow_converter.ir import Array
from edgeflow_converter.samples import InputSpec, SampleError, Spec, fitting
from edgeflow_converter.samples.streams import require_names

Json: TypeAlias = "dict[str, Json] | list[Json] | str | int | float | bool | None"
JsonObject: TypeAlias = dict[str, Json]

# About what CPython takes for the value that each of these characters of JSON stands for.
_PARSED_BYTES = {b"{": 192, b"[": 88, b",": 40, b'"': 32}
# An empty tensor is free to send, but the model may well make a result for each of its rows.
_MOST_EMPTY_ROWS = 1 << 16


@dataclass(frozen=True)
class Call:
    """A decoded request, and how to write its results in the form that it asked for."""

    signature: str
    feeds: dict[str, Array]
    # The outputs that the reply holds, each with whether it is sent as bytes and not as JSON.
    outputs: dict[str, bool]
    reply: Callable[[dict[str, Array]], Response]


def parse_object(body: bytes, limits: Limits) -> JsonObject:
    if sum(body.count(mark) * size for mark, size in _PARSED_BYTES.items()) > limits.memory_bytes:
        raise Refusal(f"the body's JSON would take over {limits.memory_bytes} bytes to parse", 413)
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"the body is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise Refusal("the body must be a JSON object")
    return parsed


def feeds_for(given: Mapping[str, object], specs: Sequence[Spec]) -> dict[str, Array]:
    """Nothing is guessed: no axis is added, and an integer input takes its integers."""
    try:
        require_names(given, specs)
        feeds = {}
        for spec in specs:
            array = fitting.as_numbers(given[spec.name], spec)
            if not fitting.fits(array.shape, spec.shape):
                raise fitting.shape_error(array, spec, hint=False)
            if not array.size:
                _require_few_rows(array.shape, spec)
            feeds[spec.name] = fitting.with_dtype(array, InputSpec(spec.name, spec.dtype, ()))
    except SampleError as error:
        raise Refusal(str(error)) from None
    return feeds


def _require_few_rows(shape: Sequence[int], spec: Spec) -> None:
    free_sizes = [size for size, own in zip(shape, spec.shape, strict=True) if size != own]
    if math.prod(filter(None, free_sizes)) > _MOST_EMPTY_ROWS:
        raise Refusal(
            f'the input "{spec.name}" is empty, so its other free sizes may multiply to at most '
            f"{_MOST_EMPTY_ROWS}; its shape is {list(shape)}",
            413,
        )


def sizes_of(spec: Spec) -> list[int]:
    return [size if isinstance(size, int) else -1 for size in spec.shape]
