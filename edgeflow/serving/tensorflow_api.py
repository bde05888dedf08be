"""TensorFlow Serving's REST API: predictions in row and column form, status and metadata."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from starlette.responses import Response

from edgeflow.serving.limits import Refusal
from edgeflow.serving.models import TENSORFLOW_DEFAULT, Version
from edgeflow.serving.payloads import Call, feeds_for, json_reply, parse_object, sizes_of
from edgeflow_converter.ir import Array
from edgeflow_converter.samples import Spec
from edgeflow_converter.samples.batch import names_of

_TYPE_NAMES = {"float32": "FLOAT", "float64": "DOUBLE", "float16": "HALF"}


def status(name: str, version: Version) -> dict[str, Any]:
    healthy = {"error_code": "OK", "error_message": ""}
    entry = {"version": version.number, "state": "AVAILABLE", "status": healthy}
    return {"model_version_status": [entry]}


def metadata(name: str, version: Version) -> dict[str, Any]:
    def described(specs: Sequence[Spec]) -> dict[str, Any]:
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


def decode(name: str, version: Version, body: bytes, headers: Mapping[str, str]) -> Call:
    request = parse_object(body)
    signature = version.signature_name(request.get("signature_name"))
    specs = version.signatures[signature].inputs
    if ("instances" in request) == ("inputs" in request):
        raise Refusal('the body must have either "instances" or "inputs"')
    if "inputs" in request:
        return Call(signature, feeds_for(_named(request["inputs"], specs), specs), _in_columns)
    rows = request["instances"]
    if not isinstance(rows, list) or not rows:
        raise Refusal('"instances" must be a list of at least one instance')
    if any(isinstance(row, dict) for row in rows):
        if not all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows):
            raise Refusal("every instance must be an object with the same inputs")
        columns = {key: [row[key] for row in rows] for key in rows[0]}
    else:
        columns = _named(rows, specs)
    count = len(rows)
    return Call(signature, feeds_for(columns, specs), lambda results: _in_rows(results, count))


def _named(given: Any, specs: Sequence[Spec]) -> dict[str, Any]:
    if isinstance(given, dict):
        return given
    if len(specs) != 1:
        raise Refusal(f"the model has the inputs {names_of(specs)}: give each by name")
    return {specs[0].name: given}


def _in_columns(results: dict[str, Array]) -> Response:
    columns = {name: array.tolist() for name, array in results.items()}
    return json_reply({"outputs": next(iter(columns.values())) if len(columns) == 1 else columns})


def _in_rows(results: dict[str, Array], count: int) -> Response:
    if len(results) == 1:
        return json_reply({"predictions": next(iter(results.values())).tolist()})
    for name, array in results.items():
        if array.shape[:1] != (count,):
            raise Refusal(f'the output "{name}" has no row for each instance; use "inputs"')
    rows = [{name: array[i].tolist() for name, array in results.items()} for i in range(count)]
    return json_reply({"predictions": rows})
