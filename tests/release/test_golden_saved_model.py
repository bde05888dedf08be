"""A folder that a release saved loads in this one. golden/record_saved_model.py wrote it."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

import edgeflow as ef

FOLDER = Path(__file__).parent / "golden" / "0.3-saved-model"


def test_its_functions_compute_and_differentiate_as_they_did():
    loaded = ef.saved_model.load(FOLDER)
    assert_array_equal(loaded([1.0, 2.0], shifted=True), [4.5, 18.5])
    with ef.GradientTape() as tape:
        y = loaded([1.0, 2.0])
    assert_array_equal(tape.gradient(y, loaded.trainable_variables), [[2, 6]])
    assert loaded.signatures["serving_default"](values=[1.0, 2.0])["total"] == 13
    assert (loaded.totals[0].numpy(), loaded.offset) == (13, 0.5)


def test_it_converts(tmp_path):
    interpreter = ef.Interpreter(ef.convert(FOLDER, tmp_path / "model.eflow").path)
    assert [interpreter(np.ones(3, np.float32)) for _ in range(2)] == [13, 16]
