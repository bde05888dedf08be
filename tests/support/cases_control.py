"""Cases of control flow. The bodies are traced on the operands' own shapes."""

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.math import tanh
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.ir import Graph, constant, parameter
from support.cases import Case, cases


def traced(function, *examples):
    inputs = tuple(parameter(x.dtype, x.shape) for x in examples)
    return Graph(inputs, tuple(map(constant, function(*inputs))))


def real(draw):
    return np.float64 if draw.smooth or draw.index % 4 == 0 else np.float32


@cases(p.cond)
def cond(draw, primitive):
    shape = draw.shape(1)
    x, y = draw.array(shape, real(draw)), draw.array(shape[-1:], real(draw))
    grows = draw.chance(0.3) and not draw.smooth

    def otherwise(x, y):
        return [arrays.concatenate([x, x], 0) if grows else x, y * y, np.int32(7)]

    branches = {
        "if_true": traced(lambda x, y: [x * y + x, y, np.int32(3)], x, y),
        "if_false": traced(otherwise, x, y),
    }
    return Case([np.array(draw.chance()), x, y], branches, sizes=(0,) * grows, spread=2)


@cases(p.while_loop)
def while_loop(draw, primitive):
    width, steps = draw.wide(1), draw.in_turn([3, 0, 1, 5, 2])
    x, weights = (
        draw.array((draw.size(), width), real(draw)),
        draw.array((width, width), real(draw)),
    )
    emits = draw.chance()

    def body(count, x, weights):
        return [count + 1 < steps, count + 1, tanh(x @ weights), *[x * x] * emits]

    operands = [np.array(0, np.int64), x, weights / width]
    attributes = {"body": traced(body, *operands), "carried": 2}
    return Case([np.array(steps > 0), *operands], attributes, sizes=(0, 1) * emits, spread=32)


@cases(p.scan)
def scan(draw, primitive):
    dtype, batch, width = real(draw), draw.size(), draw.wide(1)
    length = draw.in_turn([3, 1, 0, 6, 2])
    h, c = (draw.array((batch, width), dtype) for _ in range(2))
    items, valid = (
        draw.array((length, batch, 2 * width), dtype),
        draw.array((length, batch, 1), bool),
    )
    weights, bias = draw.array((width, 2 * width), dtype) / width, draw.array((width,), dtype)

    def gated(h, c, item, valid, weights, bias):
        gate, candidate = split(tanh(item + h @ weights), 2)
        return [p.select(valid, gate * candidate + c, h), c * 0.5 + bias, gate, h]

    def swapping(h, c, item, valid, weights, bias):
        return [c, h, item, bias * bias]

    def with_split_weights(h, c, item, valid, weights, bias):
        first, second = split(weights, 2)
        return [tanh((h @ first) @ second + p.exp(bias * 0.1)), h @ first]

    examples = [np.zeros(x.shape[1:], x.dtype) for x in (items, valid)]
    body = traced(
        draw.choice([gated, gated, swapping, with_split_weights]), h, c, *examples, weights, bias
    )
    attributes = {"body": body, "carried": 2, "scanned": 2, "reverse": draw.chance()}
    return Case([h, c, items, valid, weights, bias], attributes, spread=32)


@cases(p.check)
def check(draw, primitive):
    x = draw.array(draw.shape(), draw.dtype("fiub"), special=True)
    return Case([x, np.array(True)], {"message": "never shown"})
