import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Label, evaluate, layer, parameter
from edgeflow_converter.ir.rebuilder import Rebuilder, changed
from edgeflow_converter.ir.rewrite import rewrite


def labelled_exp():
    x = parameter("float32", ["n"], "x")
    with layer("growth"):
        y = p.exp(x)
    y.label = Label("grown")
    return Graph((x,), (y,))


def test_a_replacement_takes_the_label_and_the_layer():
    old = labelled_exp()
    (y,) = rewrite(old, lambda node, inputs: p.negate(*inputs)).outputs
    assert (y.node.primitive, y.label.name, y.node.layer) == (p.negate, "grown", "growth")
    assert old.outputs[0].node.primitive is p.exp


def test_a_parameter_keeps_its_own_label():
    (y,) = rewrite(labelled_exp(), lambda node, inputs: node.named(inputs).x).outputs
    assert y.label.name == "x"


def test_a_copy_keeps_what_is_known_of_its_elements():
    x = parameter("float32", ["n", 3])
    shape = p.shape_of(x)
    (copy,) = Rebuilder().copy(shape.node, lambda graph: graph)
    assert copy is not shape and tuple(copy.known_contents) == x.shape


def test_operands_and_attributes_are_changed_by_name():
    x = parameter("float32", [1, 2])
    product = p.matmul(x, np.float32([[1, 2], [3, 4]]))
    y = changed(product.node, bias=np.float32([10, 20]), transpose_b=True)
    assert evaluate(Graph((x,), (y,)), [np.float32([[1, 1]])])[0].tolist() == [[13, 27]]
