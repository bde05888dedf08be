"""Cases of fused elementwise programs, and of the gradients of sliding windows."""

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.primitives.fused import encode_step
from support.cases import Case, cases
from support.cases_elementwise import activation_attributes
from support.cases_products import channels, geometry, places, pool_geometry, scaled

# Rounding is the same as NumPy's in all of these, so a wrong element cannot hide in a tolerance.
STEPS = (p.negate, p.add, p.subtract, p.multiply, p.divide, p.cast, p.absolute, p.sign, p.floor)
STEPS += (p.minimum, p.maximum, p.prelu, p.activation, p.less, p.equal)
ARITIES = dict.fromkeys([p.negate, p.cast, p.absolute, p.sign, p.floor, p.activation], 1)


def reads_of(draw, shape):
    """Operands, and what is read of them. The first read has the whole shape."""
    operands, reads = [], []
    for place in range(draw.integer(1, 5)):
        own = draw.stretching_to(shape) if place else shape
        dtype = bool if place and draw.chance(0.25) else np.float32
        if own and own[-1] and draw.chance(0.3):
            first = draw.integer(0, 9)
            reads += [(place, first, own[-1]), (place, 0, own[-1])]
            own = (*own[:-1], own[-1] + first + draw.integer(0, 2))
        else:
            reads.append((place, 0, 0))
        operands.append(draw.array(own, dtype, special=True))
    return operands, reads


@cases(p.fused_elementwise)
def fused_elementwise(draw, primitive):
    shape = draw.shape()
    operands, reads = reads_of(draw, shape)
    is_flag, steps = [operands[place].dtype == bool for place, _, _ in reads], []

    def some(flag=False):
        return draw.choice([n for n, each in enumerate(is_flag) if each == flag][-6:])

    for _ in range(draw.integer(1, 24)):
        step = draw.choice(STEPS)
        arguments = [some() for _ in range(ARITIES.get(step, 2))]
        if any(is_flag) and draw.chance(0.25):
            step = draw.choice([p.select, p.cast])
            arguments = [some(True), *([some(), some()] if step is p.select else [])]
        kind = draw.choice([p.Activation.CLAMP, p.Activation.LEAKY_RELU])
        steps += encode_step(step, arguments, activation_attributes(draw, kind))
        is_flag.append(step in (p.less, p.equal))

    results, unwritten = [], list(range(len(reads), len(is_flag)))[-6:]
    while unwritten:
        parts = [unwritten.pop(draw.integer(0, len(unwritten) - 1))]
        while (
            shape and unwritten and not is_flag[parts[0]] | is_flag[unwritten[-1]] and draw.chance()
        ):
            parts.append(unwritten.pop())
        results += [len(parts), *parts]
    return Case(operands, {"reads": sum(reads, ()), "steps": steps, "results": results})


@cases(p.weights_gradient)
def weights_gradient(draw, primitive):
    dtype, (window, image) = draw.dtype("f"), geometry(draw)
    groups, inputs, outputs = draw.choice(
        [
            *[(1, channels(draw), draw.wide(1))] * 3,
            *[(draw.wide(1), 1, 1)] * 2,
            (draw.integer(2, 3), draw.size(1), channels(draw)),
        ]
    )
    if draw.large and draw.chance(0.3):
        image = [image[0] - 18, image[1] + 130]
    x = draw.array((5 if draw.large else draw.size(), *image, groups * inputs), dtype)
    gradient = draw.array((len(x), *places(window, image), groups * outputs), dtype)
    gradient = scaled(gradient, np.prod(gradient.shape[:3]))
    return Case([x, gradient], window | {"groups": groups}, fixed=(0, 1) * draw.smooth, spread=32)


@cases(p.max_pool_gradient)
def max_pool_gradient(draw, primitive):
    dtype, (window, image) = draw.dtype("f"), pool_geometry(draw)
    x = draw.array((draw.size(), *image, channels(draw)), dtype, special=True)
    gradient = draw.array((len(x), *places(window, image), x.shape[3]), dtype)
    return Case([x, gradient], window, spread=8)
