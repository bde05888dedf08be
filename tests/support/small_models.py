"""Small seeded ONNX models, with named layers, for the parity, command-line and serving tests."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def model_of(nodes, inputs, outputs, weights=None):
    """`inputs` and `outputs` map names to (NumPy type, shape)."""

    def ports(specs):
        return [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )
            for name, (dtype, shape) in specs.items()
        ]

    constants = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", ports(inputs), ports(outputs), constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def node(kind, inputs, name, **attributes):
    return helper.make_node(kind, inputs, [f"{name}_out"], name, **attributes)


CNN_WEIGHTS = {
    "stem": (8, 3, 3, 3),
    "depthwise": (8, 1, 3, 3),
    "branch": (8, 8, 1, 1),
    "head": (12, 8, 3, 3),
    "classifier": (5, 12),
}


def cnn(change=None):
    """image [batch, 3, 8, 8] to scores [batch, 5]. `change` edits the weights, by layer, first."""
    random = np.random.default_rng(0)
    weights = {}
    for name, shape in CNN_WEIGHTS.items():
        weights[name] = random.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape).astype(np.float32)
        weights[f"{name}.bias"] = random.normal(0.1, 0.1, shape[0]).astype(np.float32)
    if change:
        change(weights)

    def convolution(x, name, **attributes):
        return node("Conv", [x, name, f"{name}.bias"], name, **attributes)

    nodes = [
        convolution("image", "stem", pads=[1] * 4),
        node("Relu", ["stem_out"], "stem_relu"),
        convolution("stem_relu_out", "depthwise", pads=[1] * 4, group=8),
        convolution("depthwise_out", "branch"),
        node("Add", ["branch_out", "depthwise_out"], "join"),
        node("MaxPool", ["join_out"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        convolution("pool_out", "head"),
        node("Relu", ["head_out"], "head_relu"),
        node("ReduceMean", ["head_relu_out"], "mean", axes=[2, 3], keepdims=0),
        helper.make_node(
            "Gemm",
            ["mean_out", "classifier", "classifier.bias"],
            ["scores"],
            "classifier",
            transB=1,
        ),
    ]
    return model_of(
        nodes, {"image": ("f4", ["batch", 3, 8, 8])}, {"scores": ("f4", ["batch", 5])}, weights
    )


def images(count, seed=1):
    return np.random.default_rng(seed).uniform(-1, 1, (count, 3, 8, 8)).astype(np.float32)


def affine(factor=2.0):
    """y = factor * x + 1, for x of [batch, 3]."""
    nodes = [
        node("Mul", ["x", "factor"], "scale"),
        helper.make_node("Add", ["scale_out", "one"], ["y"]),
    ]
    weights = {"factor": np.array(factor, np.float32), "one": np.array(1, np.float32)}
    return model_of(nodes, {"x": ("f4", ["batch", 3])}, {"y": ("f4", ["batch", 3])}, weights)


TABLE = np.arange(20, dtype=np.float32).reshape(10, 2)


def lookup():
    """vectors = TABLE[ids] * mask, and total, their sum over each row."""
    nodes = [
        node("Gather", ["table", "ids"], "embed"),
        node("Cast", ["mask"], "cast", to=TensorProto.FLOAT),
        node("Unsqueeze", ["cast_out", "last"], "widen"),
        helper.make_node("Mul", ["embed_out", "widen_out"], ["vectors"], "masked"),
        helper.make_node("ReduceSum", ["vectors", "middle"], ["total"], "sum", keepdims=0),
    ]
    tokens = ("i8", ["batch", "length"])
    return model_of(
        nodes,
        {"ids": tokens, "mask": tokens},
        {"vectors": ("f4", ["batch", "length", 2]), "total": ("f4", ["batch", 2])},
        {"table": TABLE, "last": np.array([2]), "middle": np.array([1])},
    )


def accumulator():
    """after = before + x, and y = 2 * after: state, once `after` is fed back to `before`."""
    nodes = [
        helper.make_node("Add", ["before", "x"], ["after"], "add"),
        helper.make_node("Add", ["after", "after"], ["y"], "double"),
    ]
    row = ("f4", [1, 3])
    return model_of(nodes, {"x": row, "before": row}, {"y": row, "after": row})


def count_to_ten():
    """Adds `step` until it reaches 10, so that with a step of 0 it never ends."""
    import edgeflow as ef

    def count(step):
        return ef.while_loop(lambda x: x < 10, lambda x: [x + step], [step])[0]

    return ef.function(count, input_signature=[ef.TensorSpec((), ef.float32, name="step")])


def saved(model, path):
    onnx.save(model, path)
    return str(path)
