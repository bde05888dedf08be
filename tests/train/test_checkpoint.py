"""Saving and restoring."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import edgeflow as ef
from edgeflow.train import Checkpoint, CheckpointError, CheckpointManager, latest_checkpoint

pytestmark = pytest.mark.filterwarnings("error")

# Dies, with no clean-up, just before the rename or deletion that has the given number.
TRAINING = """
import os, sys
import numpy as np
import edgeflow as ef

folder, fatal = sys.argv[1], int(sys.argv[2])
def die(event, arguments):
    global fatal
    fatal -= event in ("os.rename", "os.remove")
    if fatal == 0:
        os._exit(9)
sys.addaudithook(die)

ef.random.set_seed(0)
rows = np.arange(20, dtype=np.float32).reshape(10, 2) / 20
data = ef.data.Dataset.from_tensor_slices(rows).shuffle(10)
batches = iter(data.map(lambda x: x + ef.random.normal([2]), 2).batch(4).repeat(3).prefetch(2))
weights = ef.Variable(ef.random.normal([2]))
manager = ef.train.CheckpointManager(ef.train.Checkpoint(w=weights, batches=batches), folder, 2)
manager.restore_or_initialize()
for batch in batches:
    with ef.GradientTape() as tape:
        loss = ef.reduce_sum(ef.nn.dropout(batch * weights, 0.5) ** 2)
    weights.assign_sub(0.05 * tape.gradient(loss, weights))
    manager.save()
print(weights.numpy().tobytes().hex())
"""


class Network(ef.Module):
    def __init__(self, start):
        self.layers = [ef.Variable([start, 1.0]), {"a/b": ef.Variable(np.int8(start))}]
        self.note, self.itself = "not saved", self


def test_what_is_saved_is_plain_safetensors_and_comes_back(tmp_path):
    prefix = Checkpoint(net=Network(5.0)).save(tmp_path / "new é" / "run")
    assert prefix == latest_checkpoint(tmp_path / "new é") == str(tmp_path / "new é" / "run-1")
    stored = load_file(f"{prefix}.safetensors")
    assert (stored["net/layers/0"].tolist(), stored["net/layers/1/a.Sb"]) == ([5, 1], 5)
    drawn = ef.random.uniform([3]).numpy()
    checkpoint = Checkpoint(net=Network(0.0))
    checkpoint.restore(prefix).assert_consumed()
    assert [x.numpy().tolist() for x in checkpoint.net.variables] == [[5, 1], 5]
    np.testing.assert_array_equal(ef.random.uniform([3]), drawn)
    assert checkpoint.save(tmp_path / "run").endswith("run-2")


def test_a_root_objects_paths_have_no_prefix(tmp_path):
    prefix, network = Checkpoint(Network(5.0)).write(tmp_path / "root"), Network(0.0)
    Checkpoint(layers=network.layers).read(prefix).assert_consumed()
    assert network.layers[0].numpy()[0] == 5


def test_a_restore_that_does_not_fit_lists_why_and_changes_nothing(tmp_path):
    prefix = Checkpoint(a=ef.Variable(1.0), b=ef.Variable([2.0])).write(tmp_path / "run")
    checkpoint = Checkpoint(a=ef.Variable(0.0), b=ef.Variable(0.0), c=ef.Variable(0.0))
    with pytest.raises(
        CheckpointError, match=r"b is float32\[1\] rather than float32\[\], c is missing"
    ):
        checkpoint.restore(prefix)
    assert checkpoint.a.numpy() == 0


def test_an_object_that_refuses_undoes_those_before_it(tmp_path):
    data = ef.data.Dataset.range(9)
    moved = iter(data)
    next(moved)
    prefix = Checkpoint(first=moved, second=iter(data.shuffle(2))).write(tmp_path / "run")
    checkpoint = Checkpoint(first=iter(data), second=iter(data))
    with pytest.raises(CheckpointError, match="second does not fit"):
        checkpoint.restore(prefix)
    assert next(checkpoint.first) == 0


def test_values_for_variables_that_do_not_exist_yet_are_not_dropped_in_silence(tmp_path):
    prefix = Checkpoint(net=Network(5.0), step=ef.Variable(1)).write(tmp_path / "run")
    with pytest.warns(UserWarning, match="nothing took net/layers/0"):
        Checkpoint(net=ef.Module()).restore(prefix)
    Checkpoint(net=ef.Module()).restore(prefix).expect_partial()
    with pytest.raises(AssertionError, match="nothing took step"):
        Checkpoint(net=Network(0.0)).restore(prefix).assert_consumed()


def test_a_python_number_cannot_be_saved():
    with pytest.raises(TypeError, match=r"use an ef\.Variable"):
        Checkpoint(step=3)


def test_tensorflows_checkpoints_restore_too():
    checkpoint = Checkpoint(scalar=ef.Variable(0.0))
    checkpoint.restore(Path(__file__).parent / "tensorflow" / "v2_object")
    assert (checkpoint.scalar.numpy(), checkpoint.save_counter.numpy()) == (1.5, 2)


def test_a_manager_keeps_the_latest_few_across_restarts(tmp_path):
    for expected in None, str(tmp_path / "ckpt-3"):
        manager = CheckpointManager(Checkpoint(step=ef.Variable(0)), tmp_path, max_to_keep=2)
        assert manager.restore_or_initialize() == expected
        for _ in range(3):
            manager.checkpoint.step.assign_add(1)
            manager.save()
    assert sorted(os.listdir(tmp_path)) == [
        "checkpoint",
        "ckpt-5.safetensors",
        "ckpt-6.safetensors",
    ]
    assert ef.train.load_variable(manager.checkpoints[0], "step") == 5
    assert manager.save(checkpoint_number=manager.checkpoint.step * 10).endswith("ckpt-60")


def test_a_run_that_is_killed_at_each_stage_of_a_save_resumes_to_the_same_bytes(tmp_path):
    def run(folder, fatal):
        command = [sys.executable, "-c", TRAINING, tmp_path / folder, str(fatal)]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)

    expected = run("whole", -1).stdout
    assert [run("killed", fatal).returncode for fatal in (1, 3, 5, 6, 7)] == [9] * 5
    assert run("killed", -1).stdout == expected != ""
    assert not list((tmp_path / "killed").glob(".*"))


def test_a_checkpoint_has_the_permissions_of_any_new_file(tmp_path):
    ef.train.Checkpoint(step=ef.Variable(1)).write(tmp_path / "run")
    (tmp_path / "ordinary").touch()
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1
