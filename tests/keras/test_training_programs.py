"""Losses, metrics, optimizers and activations, against what Keras 3.16 gave for the same code."""

import gzip
import json

import numpy as np
import pytest

import edgeflow as ef
from support import keras_training_programs as programs
from support.tensorflow_programs import assert_same, plain

RECORDED = json.loads(gzip.decompress(programs.RECORDED.read_bytes()))


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_a_program_gives_the_result_of_keras(name):
    assert_same(plain(programs.PROGRAMS[name](ef)), RECORDED[name])


def test_nadam_goes_on_from_a_saved_model(tmp_path):
    model = programs.compiled(ef, "nadam")
    model.train_on_batch(programs.X, programs.ONE_HOT)
    model.save(tmp_path / "model.keras")
    loaded = ef.keras.models.load_model(tmp_path / "model.keras")
    for each in model, loaded:
        each.train_on_batch(programs.X, programs.ONE_HOT)
    np.testing.assert_array_equal(loaded.get_weights()[0], model.get_weights()[0])


def test_dropout_drops_its_share_and_keeps_the_mean():
    rows = ef.keras.random.dropout(ef.ones((4000, 2)), 0.2, (None, 1), seed=1).numpy()
    assert set(map(tuple, rows.tolist())) == {(0, 0), (1.25, 1.25)}
    assert rows.mean() == pytest.approx(1, abs=0.03)
