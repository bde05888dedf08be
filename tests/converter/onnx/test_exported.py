"""Control flow and shapes as PyTorch and tf2onnx write them, against those frameworks' results."""

from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import InputError, Model
from support.onnx_models import assert_same, converted, noise

FOLDER = Path(__file__).parent / "exported"


def runs_of(name):
    stored = np.load(FOLDER / f"{name}.npz")
    for run in sorted({key.partition("/")[0] for key in stored}):
        yield [[stored[k] for k in stored if k.startswith(f"{run}/{x}/")] for x in ("in", "out")]


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.onnx")))
def test_one_file_gives_the_frameworks_results_at_every_size(name, tmp_path):
    ef.convert(FOLDER / f"{name}.onnx", tmp_path / "model.eflow")
    read_program(tmp_path / "model.eflow")
    model = ef.Interpreter(tmp_path / "model.eflow")
    for inputs, outputs in runs_of(name):
        feeds = dict(zip((spec.name for spec in model.inputs), inputs, strict=True))
        assert_same(list(model.run(feeds).values()), outputs)


def operations(name, tmp_path, **options):
    ef.convert(FOLDER / f"{name}.onnx", tmp_path / "model.eflow", **options)
    (graph,) = read_program(tmp_path / "model.eflow").signatures.values()
    return [node.primitive.name for node in graph.nodes]


def test_the_only_valid_side_of_a_squeeze_stays_outside_any_branch(tmp_path):
    assert "cond" not in operations("line_reader", tmp_path)
    with pytest.raises(InputError, match="Squeeze"):
        converted(FOLDER / "line_reader.onnx")(noise(1, 3, 5, 4))


def test_a_branch_on_rank_ends_where_the_ranks_agree_again(tmp_path):
    assert operations("squeeze_and_excite", tmp_path)[-1] != "cond"


def test_weights_that_the_exporter_lists_as_inputs_are_constants(tmp_path):
    assert "activation" not in operations("listed_weights", tmp_path)
    assert not Model(tmp_path / "model.eflow").states


def test_a_model_that_branches_on_rank_can_be_quantized(tmp_path):
    (x,), (y,) = next(runs_of("squeezed_head"))
    operations("squeezed_head", tmp_path, quantize="int8", calibration=noise(20, 3, 4, 4))
    model = ef.Interpreter(tmp_path / "model.eflow")
    np.testing.assert_allclose(model(x), y, atol=0.02)
    np.testing.assert_allclose(model(x[:1]), y[0], atol=0.02, strict=True)
