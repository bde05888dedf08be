"""The Open Inference Protocol (v2) over HTTP, with its extension for binary tensors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from starlette.responses import Response

from edgeflow import __version__
from edgeflow.serving.limits import Limits, Refusal
from edgeflow.serving.models import Version
from edgeflow.serving.payloads import Call, JsonObject, feeds_for, parse_object, sizes_of
from edgeflow.serving.replies import json_reply, to_json
from edgeflow_converter.ir import Array, DType
from edgeflow_converter.ir.types import MAX_RANK
from edgeflow_converter.samples import SampleError, Spec, fitting
from edgeflow_converter.samples.batch import names_of

SERVER = {
    "name": "edgeflow",
    "version": __version__,
    "extensions": ["binary_tensor_data", "model_configuration"],
}
_JSON_LENGTH = "Inference-Header-Content-Length"
_UNSUPPORTED = ("classification", "shared_memory_region")


def _datatype(dtype: DType) -> str:
    return dtype.name.upper().replace("FLOAT", "FP")


def metadata(name: str, version: Version) -> dict[str, object]:
    def described(specs: Sequence[Spec]) -> list[dict[str, object]]:
        return [
            {"name": x.name, "datatype": _datatype(x.dtype), "shape": sizes_of(x)} for x in specs
        ]

    ports = next(iter(version.signatures.values()))
    return {
        "name": name,
        "versions": [version.number],
        "platform": "edgeflow",
        "inputs": described(ports.inputs),
        "outputs": described(ports.outputs),
    }


def configuration(name: str, version: Version) -> dict[str, object]:
    """Triton's ModelConfig. A `max_batch_size` of 0 says that `dims` include the batch axis."""

    def described(specs: Sequence[Spec]) -> list[dict[str, object]]:
        return [
            {"name": x.name, "data_type": f"TYPE_{_datatype(x.dtype)}", "dims": sizes_of(x)}
            for x in specs
        ]

    ports = next(iter(version.signatures.values()))
    return {
        "name": name,
        "platform": "edgeflow",
        "backend": "edgeflow",
        "version_policy": {"latest": {"num_versions": 1}},
        "max_batch_size": 0,
        "input": described(ports.inputs),
        "output": described(ports.outputs),
    }


def readiness(name: str, version: Version) -> dict[str, object]:
    return {"name": name, "ready": True}


def decode(
    name: str, version: Version, body: bytes, headers: Mapping[str, str], limits: Limits
) -> Call:
    length = headers.get(_JSON_LENGTH, str(len(body)))
    if not (
        length.isascii() and length.isdecimal() and len(length) < 19 and int(length) <= len(body)
    ):
        raise Refusal(f"{_JSON_LENGTH} must be a number of bytes within the body")
    request = parse_object(body[: int(length)], limits)
    binary = memoryview(body)[int(length) :]
    parameters = _parameters(request)
    signature = version.signature_name(parameters.get("signature"))
    ports = version.signatures[signature]
    given = {}
    for entry, spec in _entries(request, "input", ports.inputs):
        given[spec.name], binary = _tensor(entry, spec, binary)
    if len(binary):
        raise Refusal(f"the body has {len(binary)} bytes that belong to no input")
    all_binary = bool(parameters.get("binary_data_output"))
    wanted = {
        spec.name: bool(_parameters(entry).get("binary_data", all_binary))
        for entry, spec in _entries(request, "output", ports.outputs)
    } or {spec.name: all_binary for spec in ports.outputs}
    head = {"model_name": name, "model_version": version.number}
    if "id" in request:
        if not isinstance(request["id"], str):
            raise Refusal('"id" must be a string')
        head["id"] = request["id"]
    feeds = feeds_for(given, ports.inputs)
    return Call(signature, feeds, wanted, lambda results: _reply(head, wanted, results))


def _parameters(entry: JsonObject) -> JsonObject:
    parameters = entry.get("parameters") or {}
    if not isinstance(parameters, dict):
        raise Refusal('"parameters" must be an object')
    if asked := [key for key in _UNSUPPORTED if parameters.get(key)]:
        raise Refusal(f'the parameter "{asked[0]}" is not supported')
    return parameters


def _entries(
    request: JsonObject, side: str, specs: Sequence[Spec]
) -> list[tuple[JsonObject, Spec]]:
    """The request's inputs or outputs, as `side` says, each with the model's of that name."""
    entries, by_name = request.get(f"{side}s") or [], {spec.name: spec for spec in specs}
    found = {}
    for entry in entries if isinstance(entries, list) else [None]:
        if not isinstance(entry, dict):
            raise Refusal(f'"{side}s" must be a list of objects')
        name = entry.get("name")
        if not isinstance(name, str) or name not in by_name:
            raise Refusal(f'the model has no {side} "{name}"; its {side}s are {names_of(specs)}')
        if name in found:
            raise Refusal(f"an {side} is named twice")
        found[name] = (entry, by_name[name])
    return list(found.values())


def _shape(entry: JsonObject, what: str) -> list[int]:
    given = entry.get("shape")
    if isinstance(given, list) and len(given) <= MAX_RANK:
        sizes = [size for size in given if type(size) is int and 0 <= size < 2**31]
        if len(sizes) == len(given):
            return sizes
    raise Refusal(f"the shape of {what} must be a list of sizes")


def _tensor(entry: JsonObject, spec: Spec, binary: memoryview) -> tuple[Array, memoryview]:
    """The input's array, and the binary data that is left for the next."""
    what = f'the input "{spec.name}"'
    if entry.get("datatype") != _datatype(spec.dtype):
        raise Refusal(f"{what} is {_datatype(spec.dtype)}, not {entry.get('datatype')}")
    shape = _shape(entry, what)
    size = _parameters(entry).get("binary_data_size")
    if size is None and "data" not in entry:
        raise Refusal(f'{what} has no "data"')
    taken = 0 if size is None else math.prod(shape) * spec.dtype.itemsize
    if size is not None and not (type(size) is int and taken == size <= len(binary)):
        raise Refusal(
            f"{what} needs {taken} bytes for its shape; "
            f"its binary_data_size is {size}, and the body has {len(binary)} left"
        )
    try:
        if size is None:
            array = fitting.as_numbers(entry["data"], spec)
        elif spec.dtype.kind == "b":
            array = np.frombuffer(binary[:taken], np.uint8) != 0
        else:
            # A copy, since the tensor lies unaligned behind the JSON.
            array = np.frombuffer(binary[:taken], spec.dtype.newbyteorder("<")).copy()
        return array.reshape(shape), binary[taken:]
    except SampleError as error:
        raise Refusal(str(error)) from None
    except ValueError:
        raise Refusal(f"the data of {what} does not have the shape {shape}") from None


def _reply(head: dict[str, str], wanted: dict[str, bool], results: dict[str, Array]) -> Response:
    outputs, blobs = [], []
    for name, in_binary in wanted.items():
        array = results[name]
        entry: dict[str, object] = {
            "name": name,
            "datatype": _datatype(array.dtype),
            "shape": array.shape,
        }
        if in_binary:
            blobs.append(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
            entry["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            entry["data"] = array.ravel()
        outputs.append(entry)
    content = {**head, "outputs": outputs}
    if not blobs:
        return json_reply(content)
    text = to_json(content)
    headers = {_JSON_LENGTH: str(len(text))}
    return Response(
        b"".join([text, *blobs]), headers=headers, media_type="application/octet-stream"
    )
