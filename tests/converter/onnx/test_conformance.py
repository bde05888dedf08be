"""ONNX's own node tests whose inputs and outputs are plain tensors, and that draw nothing."""

import re
import warnings

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from edgeflow_converter import ConversionError
from edgeflow_converter.importers.onnx.registry import NEWEST_OPSET
from edgeflow_converter.ir.types import DTYPES
from support.onnx_models import converted

RANDOM = re.compile("bernoulli|random|multinomial|training_dropout(?!_zero)")
# Each refusal that is expected, with what its message must name.
REFUSED = {
    "image_decoder": "ImageDecoder",
    "dequantizepacked": "DequantizePacked",
    "dilations_large_count_include_pad_is_1_ceil_mode_is_True": "overhang",
}
SHARDS = 8


def arrays(values):
    return [numpy_helper.to_array(x) if isinstance(x, TensorProto) else x for x in values]


def in_scope(case):
    graph = case.model.graph
    data = arrays([x for side in case.data_sets[0] for x in side])
    return (
        not RANDOM.search(case.name)
        and all(x.domain == "" and x.version <= NEWEST_OPSET for x in case.model.opset_import)
        and all(port.type.HasField("tensor_type") for port in (*graph.input, *graph.output))
        and all(hasattr(x, "dtype") and x.dtype in DTYPES for x in data)
    )


@pytest.fixture(scope="module")
def suite():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in load_model_tests(kind="node") if in_scope(case)]


def check(case):
    inputs, expected = map(arrays, case.data_sets[0])
    if reason := next((text for name, text in REFUSED.items() if name in case.name), None):
        with pytest.raises(ConversionError, match=reason):
            converted(case.model)
        return
    outputs = converted(case.model)(*map(np.asarray, inputs))
    for actual, wanted in zip(outputs, map(np.asarray, expected), strict=True):
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(actual, wanted)
        else:
            relative, absolute = (4e-3, 1e-3) if wanted.dtype == np.float16 else (0, 1e-6)
            limits = max(case.rtol, relative), max(case.atol, absolute)
            np.testing.assert_allclose(actual, wanted, *limits)


@pytest.mark.parametrize("shard", range(SHARDS))
def test_each_case_is_right_or_refused_by_name(suite, shard):
    assert len(suite) > 1500
    faults = []
    for case in suite[shard::SHARDS]:
        try:
            check(case)
        except Exception as error:
            faults.append(f"{case.name}: {error}")
    assert not faults, "\n".join(faults)
