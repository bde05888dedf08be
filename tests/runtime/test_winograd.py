"""Winograd's tiles go in groups that depend on the batch and the threads; its results do not."""

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, TensorType, Value
from edgeflow_converter.passes import optimize
from edgeflow_runtime import Interpreter


@pytest.mark.parametrize(
    ("height", "width", "inputs", "outputs"),
    [(7, 7, 96, 80), (8, 6, 37, 17), (14, 14, 64, 33), (29, 41, 12, 48)],
)
def test_each_image_gets_the_direct_sum_and_the_same_bytes_in_any_batch(
    height, width, inputs, outputs
):
    rng = np.random.default_rng(0)
    images = rng.standard_normal((5, height, width, inputs), np.float32)
    weights = rng.standard_normal((3, 3, inputs, outputs), np.float32)
    padded = np.pad(images.astype(np.float64), [(0, 0), (1, 1), (1, 1), (0, 0)])
    expected = sum(
        padded[:, y : y + height, x : x + width] @ weights[y, x] for y, x in np.ndindex(3, 3)
    )
    results = []
    for batch, threads in (5, 1), (5, 3), (1, 1), (1, 2):
        x = Value(TensorType(images.dtype, (batch, *images.shape[1:])))
        program = load_source(Graph((x,), (p.convolution(x, weights, pads=(1, 1, 1, 1)),)))
        (graph,) = optimize(program).signatures.values()
        assert graph.nodes[0].attributes["algorithm"] == p.Algorithm.WINOGRAD
        model = Interpreter(compile_program(program), threads=threads)
        results.append(np.concatenate([model(part) for part in np.split(images, 5 // batch)]))
    assert np.abs(results[0] - expected).max() < 2e-5 * expected.std()
    assert len({result.tobytes() for result in results}) == 1
