"""Every handler has the attributes, defaults and inputs of its operator's schema, at each opset."""

import inspect

import numpy as np
import pytest
from onnx import AttributeProto, defs, helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import edgeflow_converter.importers.onnx.operators  # noqa: F401
from edgeflow_converter.importers.onnx.registry import (
    HANDLERS,
    NEWEST_OPSET,
    OLDEST_OPSET,
    find_handler,
    handles,
    require_reads_all,
)

# Strings are no type of edgeflow's.
REFUSED = {
    ("Constant", "value_string"),
    ("Constant", "value_strings"),
    ("TfIdfVectorizer", "pool_strings"),
    ("ai.onnx.ml.LabelEncoder", "keys_strings"),
    ("ai.onnx.ml.LabelEncoder", "values_strings"),
    ("ai.onnx.ml.OneHotEncoder", "cats_strings"),
}
# Strings that are classes have become numbers before a handler sees them.
NUMBERED = "classlabels_strings"
# A node without one of these has nothing but its alternative in strings.
REQUIRED = {("TfIdfVectorizer", "pool_int64s")}
# The handler's body supplies the default.
SUPPLIED = {
    *(("Clip", "min"), ("Clip", "max"), ("DFT", "axis"), ("Dropout", "ratio"), ("Pad", "value")),
    ("RNN", "activations"),
    ("RoiAlign", "coordinate_transformation_mode"),
}
SYNONYMS = {"bilinear": "linear"}


def standard_schemas():
    for name in HANDLERS:
        opsets = [n for n in range(OLDEST_OPSET, NEWEST_OPSET + 1) if defs.has(name, n)]
        versions = {defs.get_schema(name, opset).since_version: opset for opset in opsets}
        for opset in versions.values():
            yield name, opset, defs.get_schema(name, opset)


def runtime_schemas():
    for schema in get_all_operator_schema():
        name = f"{schema.domain}.{schema.name}" if schema.domain else schema.name
        # LabelEncoder had only strings in its first version.
        is_for_strings = name == "ai.onnx.ml.LabelEncoder" and schema.since_version == 1
        if name in HANDLERS and not defs.has(name) and not is_for_strings:
            yield name, schema.since_version, schema


SCHEMAS = [*standard_schemas(), *runtime_schemas()]


def default_of(attribute):
    stored = AttributeProto.FromString(attribute._default_value)
    value = helper.get_attribute_value(stored) if stored.type else None
    return SYNONYMS.get(value.decode(), value.decode()) if isinstance(value, bytes) else value


def is_same(ours, theirs):
    """A schema holds its floats as float32."""
    return np.array_equal(np.float32(ours) if isinstance(ours, float) else ours, theirs)


def attribute_faults(name, handler, schema):
    for key, attribute in schema.attributes.items():
        if not handler.takes(key):
            if (name, key) not in REFUSED and key != NUMBERED:
                yield f"lacks {key}"
            continue
        ours = (handler.attributes.get(key) or handler.signature.parameters[key]).default
        theirs = default_of(attribute)
        if ours is inspect.Parameter.empty:
            if not attribute.required and (name, key) not in REQUIRED:
                yield f"requires {key}"
        elif theirs is not None and (name, key) not in SUPPLIED and not is_same(ours, theirs):
            yield f"has {key}={ours}, not {theirs}"


def input_faults(handler, schema):
    parameters = handler.signature.parameters.values()
    positional = [each for each in parameters if each.name in handler.inputs]
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return
    if len(positional) < len(schema.inputs):
        yield f"lacks the input {schema.inputs[len(positional)].name}"
    for parameter in positional[schema.min_input :]:
        if parameter.default is parameter.empty and parameter.name not in schema.attributes:
            yield f"requires the input {parameter.name}"


def test_every_handler_has_a_schema_to_be_held_to():
    # tf2onnx makes up Erfc.
    assert HANDLERS.keys() - {name for name, _, _ in SCHEMAS} == {"Erfc"}


def test_every_handler_fits_its_schemas():
    faults = []
    for name, opset, schema in SCHEMAS:
        handler = find_handler(name, opset)
        found = *attribute_faults(name, handler, schema), *input_faults(handler, schema)
        faults += [f"{name} at opset {opset} {fault}" for fault in found]
    assert not faults, "\n".join(faults)


def test_every_handler_reads_all_that_it_takes():
    for handlers in HANDLERS.values():
        for handler in handlers:
            require_reads_all(handler)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda x, bias=None, *, alpha=1.0: x, {}, "never reads alpha, bias"),
        (lambda x, **options: x, {}, "never reads options"),
        (lambda x, **options: (x, options), {"passes_to": [lambda *, pads: 0]}, "never reads pads"),
        (
            lambda x, *, alpha: x * alpha,
            {"ignores": {"alpha": "no effect"}},
            "does not ignore alpha",
        ),
    ],
)
def test_a_handler_that_drops_a_parameter_or_gives_a_stale_reason_cannot_be_used(
    function, options, message, monkeypatch
):
    monkeypatch.setitem(HANDLERS, "Careless", [])
    handles("Careless", **options)(function)
    with pytest.raises(TypeError, match=message):
        find_handler("Careless", 13)
