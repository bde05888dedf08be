"""A seeded run ends with the same bytes on every instruction set, and with any threads."""

import functools
import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest

import edgeflow as ef
import edgeflow_runtime
from support.instruction_sets import INSTRUCTION_SETS, ROOT, RUNNABLE, require_instruction_set


def digest_of_a_run(threads):
    """Large enough for the ops to use threads, and to cut their sums into pieces."""
    ef.config.threading.set_intra_op_parallelism_threads(threads)
    ef.keras.utils.set_random_seed(5)
    layers, x = ef.keras.layers, ef.keras.Input((14, 14, 1))
    y = layers.BatchNormalization()(layers.Conv2D(16, 3, activation="relu")(x))
    y = layers.MaxPooling2D()(layers.Conv2D(16, 3, padding="same", activation="relu")(y))
    y = layers.Reshape((9, 16))(layers.DepthwiseConv2D(3, 2, "same", activation="swish")(y))
    y = layers.LayerNormalization()(layers.MultiHeadAttention(2, 8, dropout=0.1)(y, y))
    model = ef.keras.Model(x, layers.Dense(10, "softmax")(layers.LSTM(32, dropout=0.2)(y)))
    model.compile(ef.keras.optimizers.AdamW(global_clipnorm=1), "sparse_categorical_crossentropy")
    random = np.random.default_rng(0)
    model.fit(random.random((256, 14, 14, 1)), random.integers(0, 10, 256), 128, 2, verbose=0)
    weights = model.get_weights()
    assert all(np.isfinite(w).all() for w in weights)
    return hashlib.sha256(b"".join(w.tobytes() for w in weights)).hexdigest()


@functools.cache
def digests(instruction_set, *threads):
    """The trainer makes its own interpreters, so the set is chosen through the environment."""
    command = [sys.executable, __file__, *map(str, threads)]
    environment = os.environ | {"EDGEFLOW_ISA": instruction_set, "PYTHONPATH": str(ROOT / "tests")}
    used, *found = subprocess.check_output(command, env=environment, text=True).split()
    assert used == instruction_set and len(found) == len(threads)
    return found


def test_training_gives_the_same_weights_on_any_threads():
    assert len(set(digests(RUNNABLE[0], 1, 2, 5))) == 1


@pytest.mark.parametrize("name", [name for name in INSTRUCTION_SETS if name != RUNNABLE[0]])
def test_training_gives_the_same_weights_on_every_instruction_set(name):
    require_instruction_set(name)
    assert digests(name, 3)[0] == digests(RUNNABLE[0], 1, 2, 5)[0]


if __name__ == "__main__":
    print(edgeflow_runtime.instruction_set(), *(digest_of_a_run(int(n)) for n in sys.argv[1:]))
