"""The quantizer on random graphs. EDGEFLOW_RANDOM_GRAPHS sets how many."""

import itertools
import os
from dataclasses import replace

import numpy as np
import pytest

from edgeflow_converter import convert
from edgeflow_converter.ir import Program, evaluate
from edgeflow_converter.ir.rewrite import inline
from edgeflow_converter.passes import fuse
from edgeflow_converter.quantization.channels import FIXED, ChannelClasses
from edgeflow_converter.quantization.equalization import rescaled
from edgeflow_converter.samples import Batch
from edgeflow_runtime import Interpreter
from support.quantizing import normal
from support.random_graphs import RandomGraph

COUNT = int(os.environ.get("EDGEFLOW_RANDOM_GRAPHS", 300))


def between_layers(graph):
    """With a dense layer on each input and output, whose channels are otherwise fixed."""

    def mixed(x):
        width = x.shape[-1] if x.ndim > 1 and x.dtype == np.float32 else None
        return x @ normal(width, width, seed=next(seeds)) if isinstance(width, int) else x

    seeds = itertools.count()
    outputs = inline(graph, list(map(mixed, graph.inputs)))
    return replace(graph, outputs=tuple(map(mixed, outputs)))


def named_run(graph, feeds):
    """The outputs, and the labelled tensors in the source's units."""
    seen = {}

    def observe(node, arrays):
        for y, array in zip(node.outputs, arrays, strict=True):
            if y.label and y.dtype.kind == "f":
                seen[y.label.name, y.label.axes] = array * np.asarray(y.label.scale or 1)

    return dict(enumerate(evaluate(graph, feeds, observe))) | seen


def test_any_factors_for_the_classes_leave_results_and_labels_alone():
    changed = 0
    for seed in range(COUNT):
        source = RandomGraph(seed)
        program, feeds = fuse(Program({"main": between_layers(source.graph)})), source.feeds()
        classes = ChannelClasses(program)
        factors = 2.0 ** np.random.default_rng(seed).integers(-4, 5, len(classes))
        factors[FIXED] = 1
        result, mapped = rescaled(program, classes, factors)
        changed += any(classes.has(x) and classes.of(x).any() for x in mapped)
        expected = named_run(program.signatures["main"], feeds)
        for name, got in named_run(result.signatures["main"], feeds).items():
            bound = 1e-4 * max(1, abs(expected[name]).max())
            np.testing.assert_allclose(got, expected[name], 0, bound, err_msg=f"seed {seed}")
    assert changed > COUNT / 10


@pytest.mark.parametrize("mode", ["float16", "dynamic", "int8", "int4"])
def test_every_graph_converts_and_meets_its_budget(tmp_path, mode):
    for seed in range(COUNT // 5):
        source = RandomGraph(seed)
        graph, feeds = between_layers(source.graph), source.feeds()
        named = {port.name: x for port, x in zip(graph.input_ports, feeds, strict=True)}
        try:
            path = tmp_path / "model.eflow"
            right = Interpreter(convert(graph, path).path.read_bytes(), 1).run(named).values()
            convert(graph, path, quantize=mode, calibration=[Batch(named)], max_error=0.02)
            outputs = Interpreter(path.read_bytes(), 1).run(named).values()
            for got, expected in zip(outputs, right, strict=True):
                assert np.linalg.norm(got - expected) <= 0.0201 * np.linalg.norm(expected) + 1e-4
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
