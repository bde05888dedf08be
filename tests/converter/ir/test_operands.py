import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import parameter


def floats(*shape):
    return parameter(np.float32, shape)


def test_operands_have_the_names_of_the_rules_parameters():
    x, weights, residual = floats(2, 3), floats(3, 4), floats(2, 4)
    operands = p.matmul(x, weights, None, residual).node.operands
    assert (operands.x, operands.weights, operands.bias) == (x, weights, None)
    assert operands.residual is residual
    assert operands.replaced(residual=None) == [x, weights, None, None]


def test_a_starred_parameter_names_all_remaining_operands():
    parts = floats(2), floats(3)
    assert p.concatenate(*parts, axis=0).node.operands.parts == parts


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(AttributeError, match="add has no operand bias; it has x, y"):
        _ = (floats(2) + 1).node.operands.bias
