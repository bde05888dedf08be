"""The one vocabulary: every primitive, with its type rule and its NumPy reference."""

from edgeflow_converter.ir.primitive import TABLE
from edgeflow_converter.primitives.activations import Activation, activation
from edgeflow_converter.primitives.compressed import (
    block_product,
    compressed_gather,
    compressed_product,
)
from edgeflow_converter.primitives.control import check, cond, scan, while_loop
from edgeflow_converter.primitives.elementwise import (
    absolute,
    add,
    atan,
    bitcast,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    cast,
    ceil,
    cos,
    divide,
    equal,
    erf,
    exp,
    floor,
    less,
    less_equal,
    log,
    maximum,
    minimum,
    multiply,
    negate,
    power,
    prelu,
    remainder,
    round_even,
    select,
    shift_left,
    shift_right,
    sign,
    sin,
    sqrt,
    subtract,
)
from edgeflow_converter.primitives.fused import fused_elementwise
from edgeflow_converter.primitives.indexing import (
    Combine,
    gather,
    gather_nd,
    interpolate,
    scatter_nd,
)
from edgeflow_converter.primitives.integer_arithmetic import (
    integer_add,
    integer_average_pool,
    integer_mean,
    integer_multiply,
    look_up,
)
from edgeflow_converter.primitives.integer_products import (
    dynamic_product,
    integer_depthwise,
    integer_product,
)
from edgeflow_converter.primitives.products import Algorithm, attention, convolution, matmul
from edgeflow_converter.primitives.quantization import (
    Scope,
    dequantize,
    quantize,
    quantize_dynamically,
)
from edgeflow_converter.primitives.randomness import random_uniform
from edgeflow_converter.primitives.reductions import (
    cumulate,
    group_norm,
    layer_norm,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_product,
    reduce_sum,
    softmax,
)
from edgeflow_converter.primitives.selection import suppress_boxes, top_k, true_places
from edgeflow_converter.primitives.shaping import (
    PadMode,
    broadcast,
    concatenate,
    iota,
    pad,
    reshape,
    shape_of,
    strided_slice,
    transpose,
)
from edgeflow_converter.primitives.window_gradients import max_pool_gradient, weights_gradient
from edgeflow_converter.primitives.windows import Padding, average_pool, fold, max_pool, patches

__all__ = [
    "Activation", "Algorithm", "Combine", "PadMode", "Padding", "Scope", "TABLE", "absolute",
    "activation", "add", "atan", "attention", "average_pool", "bitcast", "bitwise_and",
    "bitwise_not", "bitwise_or", "bitwise_xor", "block_product", "broadcast", "cast", "ceil",
    "check", "compressed_gather", "compressed_product", "concatenate", "cond", "convolution", "cos",
    "cumulate", "dequantize", "divide", "dynamic_product", "equal", "erf", "exp", "floor", "fold",
    "fused_elementwise", "gather", "gather_nd", "group_norm", "integer_add", "integer_average_pool",
    "integer_depthwise", "integer_mean", "integer_multiply", "integer_product", "interpolate",
    "iota", "layer_norm", "less", "less_equal", "log", "look_up", "matmul", "max_pool",
    "max_pool_gradient", "maximum", "minimum", "multiply", "negate", "pad", "patches", "power",
    "prelu", "quantize", "quantize_dynamically", "random_uniform", "reduce_max", "reduce_mean",
    "reduce_min", "reduce_product", "reduce_sum", "remainder", "reshape", "round_even", "scan",
    "scatter_nd", "select", "shape_of", "shift_left", "shift_right", "sign", "sin", "softmax",
    "sqrt", "strided_slice", "subtract", "suppress_boxes", "top_k", "transpose", "true_places",
    "weights_gradient", "while_loop",
]  # fmt: skip
