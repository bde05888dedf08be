"""Files say which version of each op they need, and a reader that lacks it refuses them."""

from typing import Annotated

import numpy as np
import pytest

from edgeflow_converter import ConversionError
from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Program, parameter
from edgeflow_converter.ir.ports import with_ports
from edgeflow_converter.ir.signature import Since, read_signature
from edgeflow_converter.ir.types import TensorType, Typed
from edgeflow_converter.passes import optimize
from edgeflow_converter.serialization import model_generated as schema
from edgeflow_converter.serialization import read_program
from edgeflow_converter.serialization.container import read_sections
from edgeflow_runtime import Error, Interpreter, Model
from support.device_models import written
from support.later_ops import with_rule

LATER = 1000


def later_softmax_rule(
    x: Typed,
    mask: Annotated[Typed | None, Since(LATER + 1)],
    *,
    cap: Annotated[float, Since(LATER)] = 0.0,
) -> TensorType:
    return TensorType(x.dtype, x.shape)


def program_of(function):
    x = parameter(np.float32, [2, 16])
    return Program({"main": with_ports(Graph((x,), (function(x),)))})


def versions_in(contents):
    graph, _ = read_sections(np.frombuffer(contents, np.uint8))
    model = schema.ModelT.InitFromObj(schema.Model.GetRootAs(graph))
    return [(operator.name.decode(), operator.version) for operator in model.operators]


def test_a_node_that_uses_nothing_new_is_written_as_before(monkeypatch):
    before = written(program_of(p.softmax))
    later = with_rule(monkeypatch, p.softmax, later_softmax_rule)
    assert written(program_of(later)) == before
    np.testing.assert_array_equal(Interpreter(before)(np.zeros((2, 16), np.float32)), 1 / 16)


def test_an_earlier_file_gets_the_defaults_of_what_came_later(monkeypatch):
    before = written(program_of(p.softmax))
    with_rule(monkeypatch, p.softmax, later_softmax_rule)
    (node,) = read_program(before).signatures["main"].nodes
    assert (node.operands.mask, node.attributes) == (None, {"cap": 0.0})


def test_each_node_needs_the_version_of_the_latest_thing_that_it_uses(monkeypatch):
    later = with_rule(monkeypatch, p.softmax, later_softmax_rule)
    contents = written(program_of(lambda x: later(later(later(x), cap=3), x)))
    assert versions_in(contents) == [("softmax", 1), ("softmax", LATER), ("softmax", LATER + 1)]
    nodes = read_program(contents).signatures["main"].nodes
    found = [(node.attributes["cap"], node.operands.mask is not None) for node in nodes]
    assert found == [(0, False), (3, False), (0, True)]


def test_a_later_version_is_refused_by_name_at_load(monkeypatch):
    with monkeypatch.context() as patch:
        later = with_rule(patch, p.softmax, later_softmax_rule)
        contents = written(program_of(lambda x: later(x, cap=3)))
    with pytest.raises(Error, match=f'needs version {LATER} of the op "softmax"'):
        Model(contents)
    with pytest.raises(ConversionError, match=f'needs version {LATER} of the operator "softmax"'):
        read_program(contents)


@pytest.mark.parametrize(
    ("before", "op"),
    [
        (lambda x: x, "activation"),
        (lambda x: x * x, "fused_elementwise"),
        (lambda x: x @ np.eye(16, dtype=np.float32)[::-1], "matmul"),
    ],
)
def test_a_later_activation_raises_the_version_of_the_op_that_applies_it(monkeypatch, before, op):
    monkeypatch.setattr(p.Activation.MISH, "since", LATER)
    program = program_of(lambda x: p.activation(before(x), activation=p.Activation.MISH))
    assert versions_in(written(optimize(program))) == [(op, LATER)]


def test_a_later_attribute_must_come_last_and_have_a_default():
    def no_default(x: Typed, *, cap: Annotated[float, Since(2)]): ...
    def not_last(x: Typed, *, cap: Annotated[float, Since(2)] = 0.0, axis: int = 0): ...

    with pytest.raises(TypeError, match="older files need a default"):
        read_signature(no_default)
    with pytest.raises(TypeError, match="must come last"):
        read_signature(not_last)


@pytest.mark.parametrize("fault", [{"strides": (0, 1)}, {"pads": (0, 0)}, {"size": (2, 2, 2)}])
def test_attributes_are_checked_at_load(fault):
    x = parameter(np.float32, [1, 4, 4, 1])
    node = p.max_pool(x, size=(2, 2)).node
    node.attributes |= fault
    contents = written(Program({"main": with_ports(Graph((x,), node.outputs))}))
    with pytest.raises(Error, match=r"max_pool.*attributes are not valid"):
        Model(contents)
