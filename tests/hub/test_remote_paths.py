"""An address of remote storage is refused wherever a path is taken, and leaves nothing behind."""

from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_runtime.paths import require_local
from support import small_models as models

callbacks = ef.keras.callbacks
ONES = np.ones((2, 1), np.float32)


def model():
    made = ef.keras.Sequential([ef.keras.Input((1,)), ef.keras.layers.Dense(1)])
    made.compile("sgd", "mse")
    return made


def fit(callback):
    model().fit(ONES, ONES, callbacks=[callback], verbose=0)


def checkpoint():
    return ef.train.Checkpoint(step=ef.Variable(1))


USES = {
    "convert from": lambda path: ef.convert(path / "m.onnx", "m.eflow"),
    "convert to": lambda path: ef.convert(models.affine(), path / "m.eflow"),
    "interpreter": lambda path: ef.Interpreter(path / "m.eflow"),
    "lite": lambda path: ef.lite.Interpreter(path / "m.tflite"),
    "save": lambda path: model().save(path / "m.keras"),
    "load": lambda path: ef.keras.models.load_model(path / "m.keras"),
    "save weights": lambda path: model().save_weights(path / "m.weights.h5"),
    "load weights": lambda path: model().load_weights(path / "m.weights.h5"),
    "save checkpoint": lambda path: checkpoint().save(path / "ckpt"),
    "restore": lambda path: checkpoint().restore(path / "ckpt-1"),
    "latest checkpoint": lambda path: ef.train.latest_checkpoint(path),
    "manager": lambda path: ef.train.CheckpointManager(checkpoint(), path, 1),
    "cache": lambda path: list(ef.data.Dataset.range(3).cache(path / "cache")),
    "summaries": lambda path: ef.summary.create_file_writer(path),
    "TensorBoard": lambda path: fit(callbacks.TensorBoard(path)),
    "CSVLogger": lambda path: fit(callbacks.CSVLogger(path / "log.csv")),
    "ModelCheckpoint": lambda path: fit(callbacks.ModelCheckpoint(path / "m.keras")),
    "BackupAndRestore": lambda path: fit(callbacks.BackupAndRestore(path)),
}


@pytest.mark.parametrize("use", USES)
def test_remote_storage_is_refused(use, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((OSError, ef.ConversionError), match="gs:// is not a local path"):
        USES[use](Path("gs://bucket/run"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", ["s3://b/x", "GS://b", "hdfs:///x", "file:///x", "hf://me/repo"])
def test_any_scheme_is_refused(path):
    with pytest.raises(OSError, match="is not a local path"):
        require_local(path)


@pytest.mark.parametrize("name", ["C:/run/m", "./gs://bucket/m", "runs/12:30/m", "m:1"])
def test_a_colon_alone_makes_no_address(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert ef.convert(models.affine(), f"{name}.eflow").path.exists()
