"""A seeded run ends with the same bytes on every instruction set, and with any threads."""

import hashlib
import os
import platform
import subprocess
import sys

import numpy as np

import edgeflow as ef

BEST = ["neon"] if platform.machine() in ("aarch64", "arm64") else ["avx512", "avx512bw", "avx2"]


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


def digests(instruction_set, *threads):
    command = [sys.executable, __file__, *map(str, threads)]
    environment = os.environ | {"EDGEFLOW_ISA": instruction_set}
    return subprocess.check_output(command, env=environment, text=True).split()


def test_training_gives_the_same_weights_everywhere():
    found = digests(BEST[0], 1, 2, 5)
    for instruction_set in *BEST[1:], "portable":
        found += digests(instruction_set, 3)
    assert len(found) == len(BEST) + 3
    assert len(set(found)) == 1


if __name__ == "__main__":
    print(*(digest_of_a_run(int(count)) for count in sys.argv[1:]))
