"""A file that was cut or changed on its way is refused, wherever that happened."""

import numpy as np
import pytest

from edgeflow_runtime import Interpreter, Model, ModelError
from support.device_models import cnn_model, sample_model


def flipped(model, bits):
    copy = bytearray(model)
    for bit in bits:
        copy[bit // 8] ^= 1 << bit % 8
    return bytes(copy)


def test_a_thousand_cut_or_flipped_copies_are_each_refused_as_damaged(tmp_path):
    model, random = cnn_model("int8", self_test=True), np.random.default_rng(0)
    copies = [model[:size] for size in random.choice(len(model), 400, replace=False)]
    copies += [flipped(model, [bit]) for bit in random.choice(8 * len(model), 400, replace=False)]
    for count in [2, 3, 8, 50] * 50:
        copies.append(flipped(model, random.choice(8 * len(model), count, replace=False)))
    assert len(set(copies)) == 1000 and Interpreter(model).self_test()
    for copy in copies:
        (tmp_path / "copy.eflow").write_bytes(copy)
        with pytest.raises(ModelError, match=r"copy\.eflow: .*(damaged|cut short)"):
            Interpreter(tmp_path / "copy.eflow")


def test_no_byte_of_a_file_is_left_unchecked():
    model = sample_model()
    trailer = range(8 * (len(model) - 32), 8 * len(model))
    changed = [flipped(model, [bit]) for bit in [*range(0, 8 * len(model), 7), *trailer]]
    for copy in [*changed, *(model[:size] for size in range(len(model))), model + b"\n", model * 2]:
        with pytest.raises(ModelError, match=r"damaged|cut short"):
            Model(copy)
