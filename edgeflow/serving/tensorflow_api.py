"""TensorFlow Serving's REST API: predictions in row and column form, status and metadata."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from starlette.responses import Response

from edgeflow.serving.limits import Limits, Refusal
from edgeflow.serving.models import TENSORFLOW_DEFAULT, Version
from edgeflow.serving.payloads import Call, Json, feeds_for, parse_object, sizes_of
from edgeflow.serving.replies import json_reply
from edgeflow_converter.ir import Array
from edgeflow_converter.samples import Spec
from edgeflow_converter.samples.batch import names_of

_TYPE_NAMES = {"float32": "FLOAT", "float64": "DOUBLE", "float16": "HALF"}


def status(name: str, version: Version) -> dict[str, object]:
    healthy = {"error_code": "OK", "error_message": ""}
    entry = {"version": version.number, "state": "AVAILABLE", "status": healthy}
    return {"model_version_status": [entry]}


def metadata(name: str, version: Version) -> dict[str, object]:
    def described(specs: Sequence[Spec]) -> dict[str, object]:
        return {
            spec.name: {
                "dtype": f"DT_{_TYPE_NAMES.get(spec.dtype.name, spec.dtype.name.upper())}",
                "tensor_shape": {
                    "dim": [{"size": str(size), "name": ""} for size in sizes_of(spec)],
                    "unknown_rank": False,
                },
                "name": spec.name,
            }
            for spec in specs
        }

    signatures = {TENSORFLOW_DEFAULT: next(iter(version.signatures.values()))} | version.signatures
    definitions = {
        key: {
            "inputs": described(ports.inputs),
            "outputs": described(ports.outputs),
            "method_name": "tensorflow/serving/predict",
        }
        for key, ports in signatures.items()
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": version.number},
        "metadata": {"signature_def": {"signature_def": definitions}},
    }


def decode(
    name: str, version: Version, body: bytes, headers: Mapping[str, str], limits: Limits
) -> Call:
    request = parse_object(body, limits)
    signature = version.signature_name(request.get("signature_name"))
    ports = version.signatures[signature]
    outputs = {spec.name: False for spec in ports.outputs}
    if ("instances" in request) == ("inputs" in request):
        raise Refusal('the body must have either "instances" or "inputs"')
    if "inputs" in request:
        feeds = feeds_for(_named(request["inputs"], ports.inputs), ports.inputs)
        return Call(signature, feeds, outputs, _in_columns)
    rows = request["instances"]
    if not isinstance(rows, list) or not rows:
        raise Refusal('"instances" must be a list of at least one instance')
    feeds, count = feeds_for(_columns_of(rows, ports.inputs), ports.inputs), len(rows)
    return Call(signature, feeds, outputs, lambda results: _in_rows(results, count))


def _named(given: Json, specs: Sequence[Spec]) -> Mapping[str, object]:
    if isinstance(given, dict):
        return given
    if len(specs) != 1:
        raise Refusal(f"the model has the inputs {names_of(specs)}: give each by name")
    return {specs[0].name: given}


def _columns_of(rows: list[Json], specs: Sequence[Spec]) -> Mapping[str, object]:
    objects = [row for row in rows if isinstance(row, dict)]
    if not objects:
        return _named(rows, specs)
    if len(objects) < len(rows) or any(row.keys() != objects[0].keys() for row in objects):
        raise Refusal("every instance must be an object with the same inputs")
    return {key: [row[key] for row in objects] for key in objects[0]}


def _in_columns(results: dict[str, Array]) -> Response:
    outputs = next(iter(results.values())) if len(results) == 1 else results
    return json_reply({"outputs": outputs}, strict=False)


def _in_rows(results: dict[str, Array], count: int) -> Response:
    if len(results) == 1:
        return json_reply({"predictions": next(iter(results.values()))}, strict=False)
    for name, array in results.items():
        if array.shape[:1] != (count,):
            raise Refusal(f'the output "{name}" has no row for each instance; use "inputs"')
    rows = ({name: array[i] for name, array in results.items()} for i in range(count))
    return json_reply({"predictions": rows}, strict=False)
