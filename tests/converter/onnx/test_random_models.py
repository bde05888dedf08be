"""Random models through import, the passes and the runtime, against ONNX Runtime.

EDGEFLOW_RANDOM_MODELS=FIRST:LAST sets the seeds.
"""

import os

import numpy as np
import pytest

from support.onnx_models import converted, peer_outputs
from support.random_onnx import RandomModel

SEEDS = range(*map(int, os.environ.get("EDGEFLOW_RANDOM_MODELS", "0:300").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_model_gives_what_onnx_runtime_gives_at_two_sizes(seed):
    source = RandomModel(seed)
    run = converted(source.model)
    for feeds in source.feeds:
        for actual, expected in zip(run(*feeds), peer_outputs(source.model, *feeds), strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(actual, expected, 0, 1e-4 * max(1, abs(expected).max()))
