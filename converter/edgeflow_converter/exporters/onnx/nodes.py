"""Each primitive that is left after lowering, as ONNX nodes.

A rule takes the writer, the primitive's node, and its operands as tensors of the ONNX graph.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypedDict

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.exporters.onnx.writer import Tensor, Writer, type_code
from edgeflow_converter.ir import Node, Primitive, dims
from edgeflow_converter.primitives.reductions import extreme
from edgeflow_converter.primitives.windows import Window

NodeWriter: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
RULES: dict[Primitive, NodeWriter] = {}
_CHANNELS_FIRST, _CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def writes(*primitives: Primitive) -> Callable[[NodeWriter], NodeWriter]:
    def register(rule: NodeWriter) -> NodeWriter:
        RULES.update(dict.fromkeys(primitives, rule))
        return rule

    return register


def _widened(write: Writer, x: Tensor) -> Tensor:
    """Engines lack much of the arithmetic on bools and on short or unsigned integers."""
    if x.dtype.kind == "f" or x.dtype.itemsize == 8:
        return x
    return write.cast(x, np.int64 if x.dtype == np.uint32 else np.int32)


_SAME_FORM = {
    p.floor: "Floor", p.ceil: "Ceil", p.round_even: "Round", p.sqrt: "Sqrt", p.exp: "Exp",
    p.log: "Log", p.erf: "Erf", p.sin: "Sin", p.cos: "Cos", p.atan: "Atan", p.shape_of: "Shape",
    p.broadcast: "Expand", p.concatenate: "Concat", p.gather: "Gather", p.softmax: "Softmax",
}  # fmt: skip
_ARITHMETIC = {
    p.absolute: "Abs", p.negate: "Neg", p.sign: "Sign", p.add: "Add", p.subtract: "Sub",
    p.multiply: "Mul", p.divide: "Div", p.power: "Pow", p.minimum: "Min", p.maximum: "Max",
    p.equal: "Equal", p.less: "Less", p.less_equal: "LessOrEqual", p.remainder: "Mod",
    p.reduce_sum: "ReduceSum", p.reduce_mean: "ReduceMean", p.reduce_product: "ReduceProd",
    p.reduce_min: "ReduceMin", p.reduce_max: "ReduceMax",
}  # fmt: skip
_LOGIC = {p.bitwise_not: "Not", p.bitwise_and: "And", p.bitwise_or: "Or", p.bitwise_xor: "Xor"}


@writes(*_SAME_FORM)
def _same_form(write: Writer, node: Node, *operands: Tensor) -> Tensor:
    return write(_SAME_FORM[node.primitive], *operands, dtype=node.output.dtype, **node.attributes)


@writes(*_ARITHMETIC)
def _arithmetic(write: Writer, node: Node, *operands: Tensor) -> Tensor:
    kind = _ARITHMETIC[node.primitive]
    y = write(
        kind,
        *(_widened(write, x) for x in operands),
        dtype=bool if kind in ("Equal", "Less", "LessOrEqual") else None,
        fmod=1 if kind == "Mod" else None,
        noop_with_empty_axes=1 if kind.startswith("Reduce") else None,
    )
    if kind in ("ReduceMin", "ReduceMax") and y.dtype != node.output.dtype:
        # An empty reduction gives the wider type's extreme.
        limits = (extreme(node.output.dtype, largest=side) for side in (False, True))
        y = write("Clip", y, *map(y.dtype.type, limits))
    return write.cast(y, node.output.dtype)


@writes(*_LOGIC)
def _logic(write: Writer, node: Node, *operands: Tensor) -> Tensor:
    return write(
        ("" if node.output.dtype == bool else "Bitwise") + _LOGIC[node.primitive], *operands
    )


@writes(p.shift_left, p.shift_right)
def _shift(write: Writer, node: Node, x: Tensor, count: Tensor) -> Tensor:
    """ONNX shifts unsigned integers, so a sign is moved out of the way and back."""
    left, wide = node.primitive is p.shift_left, np.uint64
    bits, steps = write.cast(x, wide), write.cast(count, wide)
    flips = None
    if x.dtype.kind == "i" and not left:
        negative = write("Less", write.cast(x, np.int64), 0, dtype=bool)
        flips = write.cast(write("Neg", write.cast(negative, np.int64)), wide)
        bits = write("BitwiseXor", bits, flips)
    y = write("BitShift", bits, steps, direction="LEFT" if left else "RIGHT")
    y = write("Mul", y, write.cast(write("Less", steps, wide(64), dtype=bool), wide))
    return write.cast(write("BitwiseXor", y, flips) if flips else y, x.dtype)


@writes(p.select)
def _select(write: Writer, node: Node, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    first, second = (
        write.cast(z, np.int64) if z.dtype.kind == "u" else _widened(write, z) for z in (x, y)
    )
    return write.cast(write("Where", condition, first, second, dtype=first.dtype), x.dtype)


@writes(p.prelu)
def _prelu(write: Writer, node: Node, x: Tensor, slope: Tensor) -> Tensor:
    if node.operands.x.shape != node.output.shape:
        x = write("Expand", x, write("Shape", slope, dtype=np.int64))
    return write("PRelu", x, slope)


@writes(p.cast)
def _cast(write: Writer, node: Node, x: Tensor) -> Tensor:
    return write.cast(x, node.output.dtype)


@writes(p.bitcast)
def _bitcast(write: Writer, node: Node, x: Tensor) -> Tensor:
    dtype = node.output.dtype
    if (x.dtype.kind == "f") == (dtype.kind == "f"):
        return write.cast(x, dtype)
    return write("BitCast", x, dtype=dtype, to=type_code(dtype))


# The operator for each activation that ONNX has, and which of alpha and beta it takes. The others
# are lowered to their formulas.
_ACTIVATIONS: dict[p.Activation, tuple[str, tuple[str, ...]]] = {
    p.Activation.CLAMP: ("Clip", ()),
    p.Activation.LEAKY_RELU: ("LeakyRelu", ("alpha",)),
    p.Activation.HARD_SIGMOID: ("HardSigmoid", ("alpha", "beta")),
    p.Activation.HARD_SWISH: ("HardSwish", ()),
    p.Activation.SIGMOID: ("Sigmoid", ()),
    p.Activation.TANH: ("Tanh", ()),
    p.Activation.GELU: ("Gelu", ()),
    p.Activation.GELU_TANH: ("Gelu", ()),
    p.Activation.ELU: ("Elu", ("alpha",)),
    p.Activation.SOFTPLUS: ("Softplus", ()),
    p.Activation.MISH: ("Mish", ()),
}


def has_onnx_form(node: Node) -> bool:
    if node.primitive is p.activation:
        return node.attributes["activation"] in _ACTIVATIONS
    return node.primitive in RULES


@writes(p.activation)
def _activation(write: Writer, node: Node, x: Tensor) -> Tensor:
    kind, alpha, beta = (node.attributes[name] for name in ("activation", "alpha", "beta"))
    operator, parameters = _ACTIVATIONS[kind]
    match kind:
        case p.Activation.CLAMP if (alpha, beta) == (0, math.inf):
            return write("Relu", x)
        case p.Activation.CLAMP:
            with np.errstate(over="ignore"):
                return write(operator, x, x.dtype.type(alpha), x.dtype.type(beta))
        case p.Activation.GELU_TANH:
            return write(operator, x, approximate="tanh")
    return write(operator, x, **{name: node.attributes[name] for name in parameters})


@writes(p.reshape)
def _reshape(write: Writer, node: Node, x: Tensor, shape: Tensor) -> Tensor:
    if x.array is not None and shape.array is not None:
        return write.constant(x.array.reshape(shape.array), name=x.name)
    return write("Reshape", x, shape, allowzero=1)


@writes(p.transpose)
def _transpose(write: Writer, node: Node, x: Tensor) -> Tensor:
    return write.transpose(x, node.attributes["axes"])


@writes(p.strided_slice)
def _slice(
    write: Writer, node: Node, x: Tensor, starts: Tensor, ends: Tensor, steps: Tensor
) -> Tensor:
    rank = node.output.ndim
    return write("Slice", x, starts, ends, np.arange(rank), steps) if rank else x


@writes(p.pad)
def _pad(
    write: Writer, node: Node, x: Tensor, before: Tensor, after: Tensor, value: Tensor
) -> Tensor:
    if not node.output.ndim:
        return x
    mode = p.PadMode(node.attributes["mode"]).name.lower()
    pads = write("Concat", before, after, axis=0)
    return write.cast(
        write("Pad", _widened(write, x), pads, _widened(write, value), mode=mode), x.dtype
    )


@writes(p.iota)
def _iota(write: Writer, node: Node, count: Tensor) -> Tensor:
    return write("Range", 0, count, 1, dtype=np.int64)


@writes(p.gather_nd)
def _gather_nd(write: Writer, node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return write("GatherND", x, write.cast(indices, np.int64))


_SCATTER_REDUCTIONS = {
    p.Combine.REPLACE: "none",
    p.Combine.ADD: "add",
    p.Combine.MULTIPLY: "mul",
    p.Combine.MINIMUM: "min",
    p.Combine.MAXIMUM: "max",
}


@writes(p.scatter_nd)
def _scatter_nd(write: Writer, node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    reduction = _SCATTER_REDUCTIONS[node.attributes["combine"]]
    return write("ScatterND", x, write.cast(indices, np.int64), updates, reduction=reduction)


@writes(p.cumulate)
def _cumulate(write: Writer, node: Node, x: Tensor) -> Tensor:
    return write.cast(write("CumSum", _widened(write, x), -1), x.dtype)


@writes(p.layer_norm)
def _layer_norm(write: Writer, node: Node, *operands: Tensor) -> Tensor:
    return write("LayerNormalization", *operands, epsilon=float(node.attributes["epsilon"]))


@writes(p.top_k)
def _top_k(write: Writer, node: Node, x: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    keys = _widened(write, x)
    inputs = [keys, write("Unsqueeze", k, [0])]
    largest = int(node.attributes["largest"])
    values, indices = write.several("TopK", inputs, [keys.dtype, np.int64], largest=largest)
    return write.cast(values, x.dtype), indices


def _with_room(write: Writer, picks: Tensor, room: Tensor) -> tuple[Tensor, Tensor]:
    """Picks padded along their first axis to the one-element vector `room`, and their count."""
    count = write("Shape", picks, end=1)
    pads = write("Concat", [0], write("Sub", room, count), axis=0, dtype=np.int64)
    return write("Pad", picks, pads, None, [0]), write("Squeeze", count, [0])


@writes(p.true_places)
def _true_places(write: Writer, node: Node, mask: Tensor) -> tuple[Tensor, Tensor]:
    places = write("Squeeze", write("NonZero", mask, dtype=np.int64), [0])
    return _with_room(write, places, write("Shape", mask, dtype=np.int64))


@writes(p.suppress_boxes)
def _suppress_boxes(write: Writer, node: Node, *operands: Tensor) -> tuple[Tensor, Tensor]:
    boxes, scores, limit, *thresholds = operands
    limit = write("Max", limit, [0])
    picks = write("NonMaxSuppression", boxes, scores, limit, *thresholds, dtype=np.int64)
    each = write("Min", limit, write("Shape", scores, start=2, dtype=np.int64))
    groups = write("ReduceProd", write("Shape", scores, end=2, dtype=np.int64))
    return _with_room(write, picks, write("Mul", groups, each))


class _WindowAttributes(TypedDict, total=False):
    kernel_shape: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Sequence[int]
    ceil_mode: int
    auto_pad: str


def _sliding(node: Node, size: tuple[int, ...]) -> _WindowAttributes:
    """A window's attributes, with explicit pads where the image's size is fixed."""
    geometry = {name: node.attributes[name] for name in ("strides", "dilations", "padding", "pads")}
    window, image = Window(size, **geometry), dims.static(node.operands.x.shape[1:3])
    attributes = _WindowAttributes(
        kernel_shape=size, strides=window.strides, dilations=window.dilations
    )
    if window.padding == p.Padding.CEIL:
        attributes["ceil_mode"] = 1
    if window.padding in (p.Padding.EXPLICIT, p.Padding.CEIL):
        attributes["pads"] = window.pads
    elif image is None:
        attributes["auto_pad"] = p.Padding(window.padding).name
    else:
        (top, bottom), (left, right) = map(window.margins, (0, 1), image)
        attributes["pads"] = (top, left, bottom, right)
    return attributes


@writes(p.convolution)
def _convolution(write: Writer, node: Node, x: Tensor, weights: Tensor, *_: None) -> Tensor:
    inputs = write.transpose(x, _CHANNELS_FIRST), write.transpose(weights, (3, 2, 0, 1))
    sliding = _sliding(node, dims.static(node.operands.weights.shape[:2]) or ())
    y = write("Conv", *inputs, group=node.attributes["groups"], **sliding)
    return write.transpose(y, _CHANNELS_LAST)


@writes(p.max_pool, p.average_pool)
def _pool(write: Writer, node: Node, x: Tensor) -> Tensor:
    kind = "MaxPool" if node.primitive is p.max_pool else "AveragePool"
    image = write.transpose(x, _CHANNELS_FIRST)
    if x.dtype.kind != "f" and x.dtype.itemsize > 1:
        image = write.cast(image, np.float64)
    counted = node.attributes.get("count_padding")
    y = write(kind, image, count_include_pad=counted, **_sliding(node, node.attributes["size"]))
    return write.transpose(write.cast(y, x.dtype), _CHANNELS_LAST)


@writes(p.fold)
def _fold(write: Writer, node: Node, windows: Tensor, image_size: Tensor) -> Tensor:
    geometry = {name: node.attributes[name] for name in ("strides", "dilations", "pads")}
    windows = write.transpose(windows, (0, 4, 3, 1, 2))
    # The sizes are spelt out, since -1 has no meaning for an empty batch.
    rows, places = (
        write("ReduceProd", write("Shape", windows, start=axis, end=axis + 2, dtype=np.int64))
        for axis in (1, 3)
    )
    columns = write("Reshape", windows, write("Concat", [0], rows, places, axis=0, dtype=np.int64))
    y = write("Col2Im", columns, image_size, node.attributes["size"], **geometry)
    return write.transpose(y, _CHANNELS_LAST)


@writes(p.matmul)
def _matmul(write: Writer, node: Node, a: Tensor, b: Tensor, *_: None) -> Tensor:
    def factor(x: Tensor, rank: int, transposed: bool) -> Tensor:
        swapped = [*range(rank - 2), rank - 1, rank - 2]
        return _widened(write, write.transpose(x, swapped) if transposed else x)

    left = factor(a, node.operands.x.ndim, node.attributes["transpose_a"])
    right = factor(b, node.operands.weights.ndim, node.attributes["transpose_b"])
    return write.cast(write("MatMul", left, right), node.output.dtype)


@writes(p.quantize, p.dequantize)
def _quantization(write: Writer, node: Node, *operands: Tensor) -> Tensor:
    kind = "QuantizeLinear" if node.primitive is p.quantize else "DequantizeLinear"
    layout = {"axis": node.attributes["axis"], "block_size": node.attributes["block"] or None}
    return write(kind, *operands, dtype=node.output.dtype, **layout)


@writes(p.check)
def _check(write: Writer, node: Node, x: Tensor, flag: Tensor) -> Tensor:
    """ONNX has no assertion, but an index out of range is an error."""
    index = write.cast(write("Not", flag), np.int64)
    return write("Gather", write("Unsqueeze", x, [0]), index)
