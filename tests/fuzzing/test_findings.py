"""Faults that the long runs found, and that the short ones would miss."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.train.tensor_file import write_tensors

KERAS_FILES = Path(__file__).parents[1] / "keras/files"


def test_a_keras_file_on_which_hdf5_loops_for_ever_is_refused(tmp_path):
    content = bytearray((KERAS_FILES / "cnn.h5").read_bytes())
    # The first object of a global heap becomes free space of no length.
    first = content.index(b"GCOL") + 16
    content[first : first + 16] = bytes(16)
    (tmp_path / "model.h5").write_bytes(content)
    with pytest.raises(ValueError, match=r"model\.h5: it is damaged.*does not finish"):
        ef.keras.models.load_model(tmp_path / "model.h5")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"inbound_nodes": []}, 'a call of "last"'), ({"config": {"units": 1, "name": 5}}, "be text")],
)
def test_a_keras_layer_with_no_call_or_no_proper_name_is_refused(change, message, tmp_path):
    x = ef.keras.Input((2,))
    ef.keras.Model(x, ef.keras.layers.Dense(1, name="last")(x)).save(tmp_path / "whole.keras")
    with (
        zipfile.ZipFile(tmp_path / "whole.keras") as whole,
        zipfile.ZipFile(tmp_path / "model.keras", "w") as changed,
    ):
        description = json.loads(whole.read("config.json"))
        description["config"]["layers"][-1] |= change
        changed.writestr("config.json", json.dumps(description))
        changed.writestr("model.weights.h5", whole.read("model.weights.h5"))
    with pytest.raises(ValueError, match=message):
        ef.keras.models.load_model(tmp_path / "model.keras")


@pytest.mark.parametrize("position", [-1, 2**62, 1.5, [1, 2]])
def test_a_saved_place_that_cannot_be_one_is_refused_and_changes_nothing(position, tmp_path):
    batches = iter(ef.data.Dataset.range(8).batch(4))
    state = batches.checkpoint_state() | {"position": np.array(position)}
    write_tensors(f"{tmp_path}/run.safetensors", {f"it/{key}": x for key, x in state.items()})
    next(batches)
    with pytest.raises(ef.train.CheckpointError, match="not a place"):
        ef.train.Checkpoint(it=batches).restore(tmp_path / "run")
    assert np.asarray(next(batches)).tolist() == [4, 5, 6, 7]
