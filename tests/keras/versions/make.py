"""Saves the models of support/keras_versions.py with one version of Keras, and what it computes.

    PYTHONPATH=tests:FOLDER python tests/keras/versions/make.py keras    # or tf_keras

FOLDER is where `pip install --no-deps --target FOLDER keras==VERSION` put that version, beside an
environment with TensorFlow. The result is VERSION.tar.xz, with NAME.keras and NAME.npz for each
model that this version can build, save, load again and run.
"""

import importlib
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from support.keras_layers import seeded
from support.keras_versions import MODELS


def save(keras, wire, x, folder):
    placeholder = keras.Input(x.shape[1:], dtype=x.dtype.name)
    model = seeded(keras.Model(placeholder, wire(keras, placeholder)))
    path = folder / f"{wire.__name__}.keras"
    model.save(path)
    outputs = keras.models.load_model(path)(tf.constant(x), training=False)
    np.savez(path.with_suffix(".npz"), *(y.numpy() for y in tf.nest.flatten(outputs)))


def main(package):
    keras = importlib.import_module(package)
    archive_path = Path(__file__).with_name(f"{keras.__version__}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive_path, "w:xz") as archive:
        for wire, x in MODELS.items():
            try:
                save(keras, wire, x, Path(scratch))
            except Exception as error:
                print(f"Keras {keras.__version__} fails on {wire.__name__}: {error!r:.300}")
                continue
            for name in f"{wire.__name__}.keras", f"{wire.__name__}.npz":
                archive.add(Path(scratch, name), name)


if __name__ == "__main__":
    main(sys.argv[1])
