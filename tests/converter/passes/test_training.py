"""Gradients on the runtime, rewritten for speed, against the eager ones that NumPy computes."""

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.core import scan
from edgeflow.core.native import with_ports
from edgeflow_converter.ir import Program
from edgeflow_converter.passes import optimize


def optimized_gradients(loss, *shapes):
    """The graph that runs, once its results have matched."""

    def gradients(*operands):
        with ef.GradientTape() as tape:
            tape.watch(operands)
            y = loss(*operands)
        return tape.gradient(y, operands)

    random = np.random.default_rng(0)
    operands = [ef.constant(random.standard_normal(shape, np.float32) / 4) for shape in shapes]
    traced = ef.function(gradients).get_concrete_function(*operands)
    for got, wanted in zip(traced(*operands), gradients(*operands), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-5 * np.abs(wanted).max())
    return optimize(Program({"main": with_ports(traced.recording.graph)})).signatures["main"]


def nodes_named(name, graph):
    return [node for node in graph.nodes if node.primitive.name == name]


@pytest.mark.parametrize("activation", [ef.nn.relu, ef.nn.relu6])
@pytest.mark.parametrize(("size", "padding"), [(2, "VALID"), (3, "SAME")])
def test_the_mask_of_a_relu_is_applied_to_the_pooled_gradient(activation, size, padding):
    def loss(x):
        return ef.sin(ef.nn.max_pool2d(activation(x * 20), size, 2, padding))

    graph = optimized_gradients(loss, (3, 9, 8, 5))
    (unpool,) = nodes_named("max_pool_gradient", graph)
    assert [user.primitive.name for user in graph.users[unpool.output]] == ["multiply"]


@pytest.mark.parametrize(("size", "padding"), [(2, "VALID"), (3, "SAME")])
def test_a_bias_before_a_pool_sums_the_pooled_gradient(size, padding):
    def loss(x, bias):
        return ef.sin(ef.nn.max_pool2d(ef.nn.relu(x + bias), size, 2, padding))

    (total,) = nodes_named("reduce_sum", optimized_gradients(loss, (3, 9, 8, 5), (5,)))
    assert total.inputs[0].shape[2] == 4


@pytest.mark.parametrize("rows", [1600, 1031])
def test_a_dense_layers_gradient_over_many_rows_is_cut_into_pieces(rows):
    graph = optimized_gradients(lambda x, w: ef.tanh(x @ w), (rows, 21), (21, 70))
    assert len(nodes_named("weights_gradient", graph)) == 1


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("batch", "products_in_a_step"), [(4, 1), (32, 2)])
def test_a_recurrence_transposes_once_and_projects_large_steps_itself(
    batch, products_in_a_step, reverse
):
    def loss(x, kernel, bias, recurrent):
        def step(h, projected):
            return [ef.tanh(projected + h @ recurrent)] * 2

        return scan(step, [ef.zeros([batch, 20])], [x @ kernel + bias], reverse=reverse)[1]

    graph = optimized_gradients(loss, (5, batch, 7), (7, 20), (20,), (20, 20))
    forward, backward = (
        nodes_named("matmul", n.attributes["body"]) for n in nodes_named("scan", graph)
    )
    assert len(forward) == products_in_a_step
    assert [node.attributes["transpose_b"] for node in backward] == [False]


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("convolve", "weights", "stride"),
    [
        (ef.nn.conv2d, (3, 3, 16, 16), 1),
        (ef.nn.conv2d, (3, 2, 16, 2), 1),
        (ef.nn.depthwise_conv2d, (3, 3, 16, 1), 1),
        (ef.nn.depthwise_conv2d, (3, 3, 16, 1), 2),
    ],
)
def test_a_convolutions_gradients_need_no_copy_of_its_windows(convolve, weights, stride, padding):
    def loss(x, w):
        return ef.sin(convolve(x, w, [1, stride, stride, 1], padding))

    graph = optimized_gradients(loss, (4, 12, 11, 16), weights)
    assert not nodes_named("patches", graph) + nodes_named("fold", graph)


@pytest.mark.parametrize("border", [0, 1])
def test_no_gradient_passes_a_relu_on_a_flat_background(border):
    stroke = np.zeros((14, 14, 1), np.float32)
    stroke[5:7, 2:9] = 1

    def loss(x, w):
        image = ef.pad(x * stroke, [[0, 0], [border] * 2, [border] * 2, [0, 0]])
        return ef.nn.relu(ef.nn.conv2d(image, w, 1, "VALID")) * 2

    graph = optimized_gradients(loss, (2, 14, 14, 16), (3, 3, 16, 16))
    algorithms = [node.attributes["algorithm"].name for node in nodes_named("convolution", graph)]
    assert algorithms == ["DIRECT", "WINOGRAD"]
