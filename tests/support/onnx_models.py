"""Small ONNX models from text, run by edgeflow and by ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_runtime import Interpreter


def parsed(text, opset=21, functions="", **weights):
    """`text` is "(inputs) => (outputs) { nodes }". The keywords become initializers."""
    imports = f'["" : {opset}, "com.microsoft" : 1, "local" : 1]'
    header = f"<ir_version: 10, opset_import: {imports}>"
    model = onnx.parser.parse_model(f"{header} test {text} {functions}")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()
    )
    return model


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def peer_outputs(model, *arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options)
    names = [x.name for x in session.get_inputs()]
    return session.run(None, dict(zip(names, map(np.asarray, arrays), strict=True)))


def converted(model, **options):
    """The model as a function from arrays to a list of arrays."""
    interpreter = Interpreter(compile_program(load_source(model, **options)), threads=1)

    def run(*arrays):
        results = interpreter(*arrays)
        return list(results) if isinstance(results, tuple) else [results]

    return run


def assert_same(actual, expected, tolerance=1e-4):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), tolerance, tolerance)


def assert_matches_peer(model, *feeds, tolerance=1e-4):
    """One conversion, run on each of `feeds`: an array, or a tuple of them."""
    run = converted(model)
    for feed in feeds:
        arrays = [np.asarray(x) for x in (feed if isinstance(feed, tuple) else [feed])]
        assert_same(run(*arrays), peer_outputs(model, *arrays), tolerance)
