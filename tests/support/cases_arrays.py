"""Cases of the primitives that move, pick and reduce elements."""

import math

import numpy as np

from edgeflow_converter import primitives as p
from support.cases import Case, cases, sizes
from support.cases_elementwise import activation_attributes

END = np.iinfo(np.int64).max


def anything(draw, shape):
    return draw.array(shape, draw.dtype("fiub"), special=True)


def replaced(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


@cases(p.shape_of)
def shape_of(draw, primitive):
    return Case([anything(draw, draw.shape())])


@cases(p.reshape)
def reshape(draw, primitive):
    x = anything(draw, draw.shape())
    parts = draw.random.permutation([*x.shape, 1]).tolist()
    cut = draw.integer(0, len(parts))
    shape = [math.prod(parts[:cut]), *parts[cut:]]
    if x.size and draw.chance():
        shape[draw.integer(0, len(shape) - 1)] = -1
    return Case([x, sizes(shape)], sizes=(1,))


@cases(p.transpose)
def transpose(draw, primitive):
    shape = (
        draw.shape(most_rank=6) if draw.large or draw.chance() else (2, draw.wide(), draw.wide())
    )
    return Case([anything(draw, shape)], {"axes": draw.random.permutation(len(shape))})


@cases(p.broadcast)
def broadcast(draw, primitive):
    shape = draw.shape()
    x = anything(draw, draw.stretching_to(shape))
    return Case([x, sizes(draw.stretching_to(shape))], sizes=(1,))


@cases(p.concatenate)
def concatenate(draw, primitive):
    shape = draw.shape(1)
    axis = draw.integer(0, len(shape) - 1)
    lengths = [shape[axis], *(draw.choice([0, 1, 3, 17]) for _ in range(draw.integer(0, 3)))]
    return Case([anything(draw, replaced(shape, axis, n)) for n in lengths], {"axis": axis})


@cases(p.strided_slice)
def strided_slice(draw, primitive):
    shape = draw.shape()

    def bounds(size):
        low, high = sorted(draw.integer(0, size + 1) for _ in range(2))
        wild = draw.integer(-size - 2, size + 2), draw.integer(-size - 2, size + 2)
        return draw.choice(
            [
                *[(0, END, 1)] * 2,
                (-1, -END, draw.choice([-1, -2])),
                (low // 2, high + 1, draw.choice([1, 1, 2, 3])),
                (*wild, draw.choice([1, -1, 2, -3])),
            ]
        )

    columns = sizes([bounds(size) for size in shape]).reshape(-1, 3).T
    return Case([anything(draw, shape), *columns], sizes=(1, 2, 3))


@cases(p.pad)
def pad(draw, primitive):
    mode = draw.in_turn(p.PadMode)
    shape = draw.shape(least=int(mode != p.PadMode.CONSTANT))
    before, after = (sizes([draw.choice([0, 0, 1, 2, 5]) for _ in shape]) for _ in range(2))
    operands = [anything(draw, shape), before, after, anything(draw, ())]
    return Case(operands, {"mode": mode}, sizes=(1, 2))


@cases(p.iota)
def iota(draw, primitive):
    return Case([sizes(draw.wide() * 100 ** (draw.index == 2) * (draw.index > 0))], sizes=(0,))


@cases(p.gather)
def gather(draw, primitive):
    shape = draw.shape(1, 3)
    axis = draw.integer(0, len(shape) - 1)
    shape = replaced(shape, axis, max(shape[axis], 1))
    count = (shape[axis],) if draw.large else draw.shape(0, 2)
    return Case([anything(draw, shape), draw.indices(count, shape[axis])], {"axis": axis})


def coordinates(draw, shape):
    depth = draw.integer(1, len(shape))
    count = (5, 3) if draw.large else draw.shape(0, 2)
    indices = np.stack([draw.indices(count, size) for size in shape[:depth]], -1)
    return indices.astype(draw.choice([np.int32, np.int64])), count + shape[depth:]


@cases(p.gather_nd)
def gather_nd(draw, primitive):
    shape = draw.shape(1, least=1)
    return Case([anything(draw, shape), coordinates(draw, shape)[0]], fixed=(1,))


@cases(p.scatter_nd)
def scatter_nd(draw, primitive):
    combine, shape = draw.in_turn(p.Combine), draw.shape(1, least=1)
    dtype = draw.dtype("fiub" if combine == p.Combine.REPLACE else "fiu")
    indices, addressed = coordinates(draw, shape)
    operands = [draw.array(shape, dtype), indices, draw.array(addressed, dtype)]
    rounds = combine in (p.Combine.ADD, p.Combine.MULTIPLY)
    return Case(operands, {"combine": combine}, fixed=(1,), spread=16 * rounds)


@cases(p.interpolate)
def interpolate(draw, primitive):
    shape, dtype = draw.shape(1, least=1), draw.dtype("f")
    axis = draw.integer(0, len(shape) - 1)
    taps = (shape[axis] if draw.large else draw.wide(), draw.choice([1, 2, 4]))
    indices = draw.indices(taps, shape[axis]).astype(np.int64)
    return Case(
        [draw.array(shape, dtype), indices, draw.array(taps, dtype)], {"axis": axis}, spread=8
    )


def near_one(x):
    """Factors whose product stays in range."""
    return np.asarray(1 + x / 64, x.dtype) if x.dtype.kind == "f" and x.size > 256 else x


def with_zeros(draw, x):
    return np.where(draw.random.random(x.shape) < 0.2 * draw.chance(), x.dtype.type(0), x)


@cases(p.reduce_sum, p.reduce_mean, p.reduce_product, p.reduce_min, p.reduce_max)
def reduction(draw, primitive):
    extreme = primitive in (p.reduce_min, p.reduce_max)
    dtype = draw.dtype("fiub" if extreme else "f" if primitive is p.reduce_mean else "fiu")
    shape = draw.shape(least=int(draw.smooth))
    x = draw.array(shape, dtype, special=(extreme and draw.chance()) or dtype.kind != "f")
    if primitive is p.reduce_product:
        x = with_zeros(draw, near_one(x))
    elif dtype.kind == "f":
        # Away from zero, so that no sum is small beside its terms.
        x = x if extreme else np.asarray(np.abs(x) / 8)
    axes = [
        draw.integer(-x.ndim, x.ndim - 1) for _ in range(draw.integer(0, x.ndim + bool(x.ndim)))
    ]
    ulps = 0 if extreme else 8 + 2 * math.sqrt(x.size)
    return Case([x, sizes(axes)], sizes=(1,), ulps=ulps)


@cases(p.cumulate)
def cumulate(draw, primitive):
    x, product = draw.array(draw.shape(1), draw.dtype("fiu")), draw.chance()
    return Case([with_zeros(draw, near_one(x)) if product else x], {"product": product}, spread=32)


@cases(p.softmax)
def softmax(draw, primitive):
    x = draw.array(draw.shape(1), draw.dtype("f"))
    x = x * x.dtype.type(1 if draw.smooth else draw.choice([1, 10, 100]))
    if not draw.smooth and draw.chance(0.3):
        x[..., 1::3] = -np.inf
    return Case([x], spread=8)


@cases(p.layer_norm)
def layer_norm(draw, primitive):
    shape, dtype = (*draw.shape(0, 2), max(draw.wide(), 3)), draw.dtype("f")
    shape = shape[1:] if draw.large else shape
    x = draw.array(shape, dtype) + dtype.type(draw.choice([0, 3]))
    vectors = [draw.optional(shape[-1:], dtype) for _ in range(2)]
    attributes = {"epsilon": draw.choice([2.0**-17, 0.125]), "center": draw.chance(0.7)}
    return Case([x, *vectors], attributes, spread=64)


@cases(p.group_norm)
def group_norm(draw, primitive):
    groups, width = draw.choice([(1, draw.wide(2)), (draw.wide(1), 1), (4, 2), (3, 11)])
    places = draw.choice([(draw.wide(3),), (3, draw.wide(1)), (draw.choice([257, 700]),)])
    x = draw.array((draw.size(), *places, groups * width), np.float32)
    vectors = [draw.optional(x.shape[-1:], np.float32) for _ in range(2)]
    attributes = activation_attributes(draw, draw.choice(p.Activation))
    attributes |= {"groups": groups, "epsilon": draw.choice([2.0**-17, 0.125])}
    return Case([x + np.float32(draw.choice([0, 3])), *vectors], attributes, spread=64)


@cases(p.top_k)
def top_k(draw, primitive):
    x = draw.array(draw.shape(1), draw.dtype("fiu"), special=True)
    k = draw.choice([draw.integer(0, x.shape[-1]), min(1, x.shape[-1]), x.shape[-1]])
    return Case([x, sizes(k)], {"largest": draw.chance()}, sizes=(1,))


@cases(p.true_places)
def true_places(draw, primitive):
    return Case([draw.array((draw.wide() * (draw.index > 0),), bool)])


@cases(p.suppress_boxes)
def suppress_boxes(draw, primitive):
    batch, classes, count = draw.size(), draw.size(), draw.wide()
    boxes = draw.array((batch, count, 4), np.float32)
    scores = np.round(draw.array((batch, classes, count), np.float32), 1)
    thresholds = (np.array(draw.choice(some), np.float32) for some in ([0, 0.1, 0.5], [-9, 0, 1]))
    return Case([boxes, scores, sizes(draw.choice([-1, 0, 2, 5, 1000])), *thresholds], sizes=(2,))
