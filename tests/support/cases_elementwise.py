"""Cases of the primitives that work element by element."""

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir.types import DTYPES
from support.cases import Case, cases, sizes

KINDS = {
    "f": (p.floor, p.ceil, p.round_even, p.sqrt, p.prelu),
    "iu": (p.shift_left, p.shift_right),
    "iub": (p.bitwise_not, p.bitwise_and, p.bitwise_or, p.bitwise_xor),
    "fiub": (p.equal,),
}


def dtype_for(draw, primitive):
    return draw.dtype(next((kinds for kinds, some in KINDS.items() if primitive in some), "fiu"))


@cases(p.absolute, p.negate, p.sign, p.floor, p.ceil, p.round_even, p.sqrt, p.bitwise_not)
def exact_unary(draw, primitive):
    x = draw.array(draw.shape(), dtype_for(draw, primitive), special=True)
    return Case([np.abs(x) + 0.1 if draw.smooth and primitive is p.sqrt else x])


@cases(p.exp, p.log, p.erf, p.sin, p.cos, p.atan)
def transcendental(draw, primitive):
    x = draw.array(draw.shape(), draw.dtype("f"), special=True)
    if primitive in (p.sin, p.cos):
        x = np.where(np.isfinite(x) & (np.abs(x) > 1000), x.dtype.type(1000), x)
    return Case([np.abs(x) + 0.1 if draw.smooth and primitive is p.log else x], ulps=4)


def activation_attributes(draw, activation):
    alpha, beta = {
        p.Activation.CLAMP: draw.choice([(0.0, np.inf), (0.0, 6.0), (-1.0, 0.5), (-np.inf, 0.25)]),
        p.Activation.LEAKY_RELU: (draw.choice([0.125, -0.5, 2.0]), 0.0),
        p.Activation.ELU: (draw.choice([1.0, 0.375]), 0.0),
        p.Activation.HARD_SIGMOID: (0.25, 0.5),
    }.get(activation, (0.0, 0.0))
    return {"activation": activation, "alpha": alpha, "beta": beta}


@cases(p.activation)
def activation(draw, primitive):
    kind = list(p.Activation)[(draw.index if draw.smooth else draw.index // 2) % len(p.Activation)]
    dtype = draw.dtype("f")
    x = draw.array(draw.shape(), dtype, special=kind <= p.Activation.HARD_SIGMOID)
    x = x if kind <= p.Activation.HARD_SIGMOID else np.asarray(x * dtype.type(3))
    # These add 1 to a number near -1, and so lose what is small beside their largest results.
    cancels = kind.name.startswith(("HARD", "GELU"))
    x = np.append(x, dtype.type(4)) if cancels and x.size < 8 else x
    return Case([x], activation_attributes(draw, kind), ulps=6, spread=2 * cancels)


@cases(p.add, p.subtract, p.multiply, p.divide, p.remainder, p.minimum, p.maximum, p.prelu)
@cases(p.equal, p.less, p.less_equal, p.bitwise_and, p.bitwise_or, p.bitwise_xor)
@cases(p.shift_left, p.shift_right, p.power)
def binary(draw, primitive):
    shape, dtype = draw.shape(), dtype_for(draw, primitive)
    x, y = (draw.array(draw.stretching_to(shape), dtype, special=True) for _ in range(2))
    if draw.smooth and primitive is p.power:
        x = np.abs(x) + 0.1
    if draw.smooth and primitive in (p.divide, p.remainder):
        y = y + np.copysign(0.3, y)
    return Case([x, y], ulps=8 * (primitive is p.power))


@cases(p.select)
def select(draw, primitive):
    shape, dtype = draw.shape(), draw.dtype("fiub")
    return Case(
        [draw.array(draw.stretching_to(shape), t, special=True) for t in (bool, dtype, dtype)]
    )


@cases(p.cast)
def cast(draw, primitive):
    x = draw.array(draw.shape(), draw.dtype("fiub"), special=True)
    return Case([x], {"dtype": x.dtype if draw.smooth else draw.choice(DTYPES)})


@cases(p.bitcast)
def bitcast(draw, primitive):
    x = draw.array(draw.shape(), np.int64 if draw.smooth else draw.dtype("fiu"), special=True)
    alike = [t for t in DTYPES if t.itemsize == x.itemsize and t.kind != "b"]
    return Case([x], {"dtype": draw.choice(alike)})


@cases(p.quantize, p.dequantize)
def quantization(draw, primitive):
    shape = draw.shape(1)
    axis, block = draw.integer(0, len(shape) - 1), draw.choice([2, 3, 16, 32])
    blocks = (*shape[:axis], -(-shape[axis] // block), *shape[axis + 1 :])
    each, block = draw.choice([((), 0), ((shape[axis],), 0), (blocks, block)])
    dtype = draw.in_turn([np.int8, np.uint8, np.int16, np.uint16, np.int32])
    scale = np.asarray(np.abs(draw.array(each, np.float32)) / 16 + np.float32(0.01))
    x = draw.array(shape, np.float32 if primitive is p.quantize else dtype, special=True)
    return Case([x, scale, draw.array(each, dtype)], {"axis": axis, "block": block})


@cases(p.random_uniform)
def random_uniform(draw, primitive):
    return Case(
        [sizes(draw.shape()), draw.array((2,), np.int64, special=True)], sizes=(0,), fixed=(1,)
    )
