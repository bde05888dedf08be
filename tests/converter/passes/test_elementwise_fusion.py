"""Fusing elementwise nodes makes fewer nodes, and changes no byte."""

import io

import numpy as np
import pytest

from edgeflow.core.native import with_ports
from edgeflow_converter import primitives as p
from edgeflow_converter.analysis.independent_rows import has_independent_rows
from edgeflow_converter.compose import arrays, recurrent
from edgeflow_converter.ir import Graph, Label, Program, parameter
from edgeflow_converter.passes.elementwise_fusion import fuse_elementwise
from edgeflow_converter.serialization import write_program
from edgeflow_runtime import Error, Interpreter


def run(graph, arguments, threads=1):
    file = io.BytesIO()
    write_program(Program({"main": with_ports(graph)}), file)
    feeds = {f"input_{i}": x for i, x in enumerate(arguments)}
    return list(Interpreter(file.getvalue(), threads=threads).run(feeds).values())


def fused_names(graph, batch=5):
    """The primitives of the fused graph, once that has given the bytes of the unfused."""
    random = np.random.default_rng(0)
    shapes = ([s if isinstance(s, int) else batch for s in x.shape] for x in graph.inputs)
    arguments = [random.standard_normal(shape).astype(np.float32) for shape in shapes]
    fused = fuse_elementwise(graph)
    for got, wanted in zip(run(fused, arguments, 2), run(graph, arguments), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        assert got.tobytes() == wanted.tobytes()
    return [node.primitive.name for node in fused.all_nodes()]


def floats(*shapes):
    return tuple(parameter(np.float32, shape) for shape in shapes)


@pytest.mark.parametrize("batch", [0, 1, 300])
def test_an_lstm_step_is_a_product_and_one_program(batch):
    inputs = x, h, c, weights = floats(("n", 96), ("n", 24), ("n", 24), (24, 96))
    gates = p.matmul(h, weights, None, x)
    i, f, g, o = (arrays.slice_axis(gates, 1, 24 * k, 24 * k + 24) for k in range(4))
    cell = recurrent.sigmoid(f) * c + recurrent.sigmoid(i) * recurrent.tanh(g)
    graph = Graph(inputs, (recurrent.sigmoid(o) * recurrent.tanh(cell), cell))
    assert fused_names(graph, batch) == ["matmul", "fused_elementwise"]


def test_a_concatenation_is_written_in_place_even_of_repeated_and_unchanged_parts():
    inputs = x, y = floats((40, 16), (16,))
    z = x * y
    graph = Graph(inputs, (z < 0, p.concatenate(z, x, z, p.exp(z), axis=1)))
    assert fused_names(graph) == ["fused_elementwise"]


def test_a_value_that_leaves_and_comes_back_ends_its_program():
    (x,) = floats((7, 9))
    y = p.exp(x - 1)
    graph = Graph((x,), (y / p.reduce_sum(y, [1]) + y,))
    assert fused_names(graph) == ["fused_elementwise", "reduce_sum", "fused_elementwise"]


def test_a_chain_past_the_limits_becomes_several_programs():
    (x,) = floats((3, 50))
    y = x
    for step in range(150):
        y = y * 0.5 + (step if step > 100 else x)
    assert set(fused_names(Graph((x,), (y,)))) == {"fused_elementwise"}


def test_work_on_constants_is_not_repeated_in_every_run():
    (x,) = floats((20, 20))
    table = p.sqrt(p.cast(np.ones((20, 20), np.float16), dtype=np.float32) + 1)
    names = fused_names(Graph((x,), (x * table + 1,)))
    assert names == ["cast", "add", "sqrt", "fused_elementwise"]


def test_labels_and_independent_rows_survive():
    (x,) = floats(("n", 32))
    y = arrays.slice_axis(x, 1, 0, 16) * recurrent.sigmoid(arrays.slice_axis(x, 1, 16))
    y.label = Label("gate")
    fused = fuse_elementwise(Graph((x,), (y,)))
    assert (len(fused.nodes), fused.outputs[0].label) == (1, Label("gate"))
    assert has_independent_rows(fused)


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_keep_their_bytes(seed):
    random = np.random.default_rng(seed)
    inputs = floats(("n", 3, 32), ("n", 1, 16), (16,), (3, 1), ())
    values = [*inputs[1:], *(arrays.slice_axis(inputs[0], 2, s, s + 16) for s in (0, 9))]
    steps = [
        *(lambda a, b: a + b, lambda a, b: a * b, p.maximum, lambda a, b: recurrent.tanh(a)),
        lambda a, b: p.select(a < b, a, p.cast(b <= 0, dtype=np.float32)),
        lambda a, b: p.reduce_mean(a, [-1]) if a.ndim else a - b,
    ]
    for _ in range(25):
        a, b = (values[i] for i in random.integers(len(values), size=2))
        values.append(steps[random.integers(len(steps))](a, b))
    assert "fused_elementwise" in fused_names(Graph(inputs, tuple(values[-5:])), 40)


@pytest.mark.parametrize(
    "fault",
    [
        {"reads": ()},
        {"reads": (1, 0, 0)},
        {"reads": (0, 3, 2)},
        {"reads": (0, -1, 2)},
        {"reads": (0, 0, 0) * 33},
        {"steps": (2, 1)},
        {"steps": (16, 0)},
        {"steps": (20, 0, 0)},
        {"steps": (258, 0)},
        {"steps": (33, 0, 0, 0)},
        {"steps": (14, 0, 99, 0, 0)},
        {"steps": (2, 0) * 200},
        {"results": (1, 0)},
        {"results": (2, 1, 1)},
        {"results": (1, 2)},
        {"results": (1, 1, 1)},
    ],
)
def test_the_runtime_refuses_a_program_that_is_not_valid(fault):
    (x,) = floats((4,))
    (y,) = p.fused_elementwise(x, reads=(0, 0, 0), steps=(2, 0), results=(1, 1))
    y.node.attributes |= fault
    with pytest.raises(Error, match="fused_elementwise"):
        run(Graph((x,), (y,)), [np.zeros(4, np.float32)])
