"""Converting small ONNX models with quantization, and measuring them against ONNX Runtime."""

from dataclasses import dataclass

import numpy as np
import onnxruntime

from edgeflow_converter import convert
from edgeflow_runtime import Interpreter
from support.small_models import model_of, node


def normal(*shape, seed=0, spread=1.0):
    return np.random.default_rng([seed, *shape]).normal(0, spread, shape).astype(np.float32)


def relative_error(got, expected):
    return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


def expected_of(model, x):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {model.graph.input[0].name: x})[0]


def network(nodes, weights, width, dtype="f4"):
    """From "x" of [batch, width] to the last node's result."""
    output = {nodes[-1].output[0]: ("f4", None)}
    return model_of(nodes, {"x": (dtype, ["batch", width])}, output, weights)


def dense(x, name, weights=None):
    """Its weights and bias are called `name` and `name.bias`, or after `weights`."""
    return node("Gemm", [x, weights or name, f"{weights or name}.bias"], name)


def dense_weights(seed=0, **shapes):
    weights = {}
    for index, (name, (rows, columns)) in enumerate(shapes.items(), 100 * seed):
        weights[name] = normal(rows, columns, seed=index, spread=rows**-0.5)
        weights[f"{name}.bias"] = normal(columns, seed=index, spread=0.1)
    return weights


def perceptron(change=None, *, activation="Relu", sizes=(32, 64, 64, 16)):
    """Dense layers "a", "b", "c" and so on. `change` edits their weights first."""
    names = "abcdef"[: len(sizes) - 1]
    weights = dense_weights(**{name: sizes[i : i + 2] for i, name in enumerate(names)})
    if change:
        change(weights)
    nodes, x = [], "x"
    for name in names:
        nodes += [dense(x, name), node(activation, [f"{name}_out"], f"{name}_activation")]
        x = f"{name}_activation_out"
    return network(nodes[:-1], weights, sizes[0])


def outlier(maker, reader, factor=300, channel=3):
    """A `change` that scales one channel, and has the next layer make up for it."""

    def change(weights):
        weights[maker][:, channel] *= factor
        weights[f"{maker}.bias"][channel] *= factor
        weights[reader][channel] /= factor

    return change


@dataclass
class Quantized:
    model: object
    result: object
    interpreter: Interpreter

    def error(self, x):
        return relative_error(self.interpreter(x), expected_of(self.model, x))


def quantized(folder, model, mode, calibration=None, **options):
    path = folder / "model.eflow"
    result = convert(model, path, quantize=mode, calibration=calibration, **options)
    return Quantized(model, result, Interpreter(path.read_bytes()))
