"""Rewrites for the forms that gradients and recurrent layers with variables take."""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.subgraphs import first_captured
from edgeflow_converter.ir import Graph, Node, TensorType, Value, dims, layer
from edgeflow_converter.ir.rewrite import Inputs, apply, changed, rewrite
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import has_addend, integers_of, is_stored, scalar_of
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

RULES = Rules()

# From this depth on, a product of a transposed matrix gains from being cut into pieces.
_LEAST_DEPTH = 1024
_FEWEST_ROWS_IN_A_STEP = 32


def applies(node: Node) -> bool:
    """Whether a rule here may have work near this node."""
    flipped = node.attributes.get("transpose_a") or node.attributes.get("transpose_b")
    return node.primitive is p.max_pool_gradient or bool(
        flipped and node.operands.weights.array is None
    )


@RULES.on(p.select)
def mask_before_unpooling(node: Node, rewriter: Rewriter) -> Results:
    """A gradient goes to its window's maximum, so ReLU's mask can be taken from the maxima."""
    flag, gradient, other = node.operands.condition, node.operands.x, node.operands.y
    test, unpool = flag.made_by(p.less), rewriter.sole(gradient, p.max_pool_gradient)
    if test is None or unpool is None or scalar_of(other) != 0 or other.ndim > gradient.ndim:
        return None
    image, pooled_gradient = unpool.operands.x, unpool.operands.gradient
    bounds = [x for x in test.inputs if x is not image]
    if len(bounds) != 1 or bounds[0].ndim:
        return None
    maxima = p.max_pool(image, **unpool.attributes)
    mask = p.less(*(maxima if x is image else x for x in test.inputs))
    return changed(unpool, gradient=p.select(mask, pooled_gradient, other))


@RULES.on(p.reduce_sum)
def sum_before_unpooling(node: Node, rewriter: Rewriter) -> Results:
    """Unpooling moves gradients within their image, so a bias can sum the pooled ones."""
    unpool, axes = node.operands.x.made_by(p.max_pool_gradient), integers_of(node.operands.axes)
    if unpool is None or not {1, 2} <= set(axes or ()):
        return None
    # Padding could make a window that is all off the image, whose gradient is dropped.
    unpadded = not any(unpool.attributes["pads"]) and unpool.attributes["dilations"] == (1, 1)
    return changed(node, x=unpool.operands.gradient) if unpadded else None


@RULES.on(p.matmul)
def deep_product(node: Node, rewriter: Rewriter) -> Results:
    """The gradient of a dense layer's weights, over many rows, is that of a 1x1 convolution."""
    a, b = node.operands.x, node.operands.weights
    given, sizes = node.attributes, dims.static(a.shape + b.shape)
    plain = not has_addend(node) and given["activation"] == p.Activation.NONE
    if not plain or not given["transpose_a"] or given["transpose_b"] or a.dtype != FLOAT32:
        return None
    if not sizes or len(sizes) != 4 or sizes[0] < _LEAST_DEPTH:
        return None
    depth, rows, _, columns = sizes
    lines = next(count for count in range(16, 0, -1) if depth % count == 0)
    x, gradient = (p.reshape(x, [1, lines, depth // lines, x.shape[1]]) for x in (a, b))
    return p.reshape(p.weights_gradient(x, gradient, size=(1, 1)), [rows, columns])


def _only_transposed(matrix: Value, body: Graph) -> bool:
    def transposes(user: Node | None) -> bool:
        if user is None or user.primitive is not p.matmul or not user.attributes["transpose_b"]:
            return False
        return user.operands.weights is matrix and user.inputs.count(matrix) == 1

    users = body.users.get(matrix)
    return matrix.ndim == 2 and bool(users) and all(map(transposes, users or ()))


@RULES.on(p.scan)
def transpose_once(node: Node, rewriter: Rewriter) -> Results:
    """The runtime packs a plain matrix once for all of a scan's steps."""
    body, operands = node.attributes["body"], list(node.inputs)
    inputs, transposed = list(body.inputs), set()
    for place in range(first_captured(node.attributes), len(inputs)):
        if _only_transposed(matrix := inputs[place], body):
            operands[place] = p.transpose(operands[place], axes=(1, 0))
            inputs[place] = Value(TensorType(matrix.dtype, matrix.shape[::-1]))
            transposed.add(matrix)
    if not transposed:
        return None

    def plain(user: Node, given: Inputs) -> Results:
        return apply(user, given, transpose_b=False) if transposed & set(user.inputs) else None

    return apply(node, operands, body=rewrite(body, plain, inputs))


@RULES.on(p.scan)
def project_in_each_step(node: Node, rewriter: Rewriter) -> Results:
    """Moves the product that makes a scanned sequence into the scan's body.

    Where each step has enough rows, one product over all steps is no faster, and its large result
    falls out of the processor's cache.
    """
    body = node.attributes["body"]
    for place in range(node.attributes["carried"], first_captured(node.attributes)):
        product = rewriter.sole(node.inputs[place], p.matmul)
        if product is None or product.attributes["transpose_a"] or product.output.ndim != 3:
            continue
        sequence, weights = product.operands.x, product.operands.weights
        bias, residual = product.operands.bias, product.operands.residual
        rows = sequence.shape[1]
        if weights.ndim != 2 or residual is not None or is_stored(weights):
            continue
        if not isinstance(rows, int) or rows < _FEWEST_ROWS_IN_A_STEP:
            continue
        shared = [x for x in (weights, bias) if x is not None]
        step = Value(TensorType(sequence.dtype, sequence.shape[1:]))
        captured = [x.stand_in() for x in shared]
        arguments, parameters = list(body.inputs), [*body.inputs, *captured]
        with layer(product.layer):
            (arguments[place],) = apply(product, [step, *captured])
        parameters[place] = step
        outputs = rewrite(body, inputs=arguments).outputs
        operands = [*node.inputs, *shared]
        operands[place] = sequence
        return apply(node, operands, body=Graph(tuple(parameters), outputs))
    return None
