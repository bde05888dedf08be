"""The array functions against NumPy: eagerly, and on the runtime with a free first size."""

import numpy as np
import pytest

import edgeflow as ef
from support.expressions import ARRAYS, EXPRESSIONS, NAMES

every_expression = pytest.mark.parametrize("text", EXPRESSIONS)


def as_function(text):
    return lambda arrays: eval(text, NAMES | arrays | {"tf": ef})


def assert_matches_numpy(actual, text):
    expected = np.asarray(eval(EXPRESSIONS[text], NAMES | ARRAYS))
    assert isinstance(actual, ef.Tensor)
    np.testing.assert_allclose(actual, expected, rtol=2e-4, atol=2e-5, strict=True)


@every_expression
def test_eager(text):
    assert_matches_numpy(as_function(text)(ef.nest.map_structure(ef.constant, ARRAYS)), text)


@every_expression
def test_traced(text):
    specs = {name: ef.TensorSpec([None, *x.shape[1:]], x.dtype) for name, x in ARRAYS.items()}
    assert_matches_numpy(ef.function(as_function(text), [specs])(ARRAYS), text)
