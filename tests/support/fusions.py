"""What the float passes make of a small ONNX model, whose results they must keep."""

import json
import re
from collections import Counter

import numpy as np
import onnx

from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.passes import fuse
from support.onnx_models import assert_matches_peer, noise, parsed

_LITERAL = re.compile(r"\[[^\]]*\]|(?<![\w.])-?(\d[\d.e-]*|Infinity)")


def model_of(shape, nodes, opset=17, **weights):
    """From x to y. An operand may be a number or a list, as in `Mul (x, 0.5)`."""

    def named(literal):
        array, name = np.array(json.loads(literal[0])), f"constant{len(weights)}"
        weights[name] = array.astype(np.float32) if array.dtype.kind == "f" else array
        return name

    nodes = re.sub(r"\([^)]*\)", lambda operands: _LITERAL.sub(named, operands[0]), nodes)
    return parsed(f"(float[{shape}] x) => (float[] y) {{ {nodes} }}", opset, **weights)


def _samples(model):
    shape = model.graph.input[0].type.tensor_type.shape.dim
    return [
        noise(*(dim.dim_value or free + axis for axis, dim in enumerate(shape))) for free in (3, 6)
    ]


def fused_nodes(model):
    """The nodes that compute or move floats; a reshape does neither."""
    nodes = fuse(load_source(model)).signatures["main"].nodes
    return [n for n in nodes if n.output.dtype.kind == "f" and n.primitive.name != "reshape"]


def _names(nodes):
    return Counter(node.primitive.name for node in nodes)


def _products(names):
    return names["matmul"] + names["convolution"] + 2 * names["attention"]


def assert_fuses(model, expected):
    """`expected` lists the primitives that are left.

    Then each intermediate value in turn becomes an output too. All results must stay right, and
    no product may be computed twice for that.
    """
    names = _names(fused_nodes(model))
    assert names == Counter(expected.split()), names
    assert_matches_peer(model, *_samples(model))
    for node in model.graph.node[:-1]:
        shared = onnx.ModelProto()
        shared.CopyFrom(model)
        shared.graph.output.add(name=node.output[0])
        assert_matches_peer(shared, _samples(model)[0])
        assert _products(_names(fused_nodes(shared))) <= _products(names), node.output
