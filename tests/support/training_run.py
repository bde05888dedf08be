"""A seeded run of `fit` in a process of its own, which prints a hash of its weights and history.

python training_run.py FOLDER THREADS arrays|dataset [KILL]. It is killed outright before the
KILL-th event: a batch's start, an epoch's end, or any change that it makes to a file's name.
"""

import hashlib
import itertools
import os
import signal
import sys

import numpy as np

import edgeflow as ef
from edgeflow.keras import callbacks, layers


def train(folder, threads, source, event):
    ef.config.threading.set_intra_op_parallelism_threads(threads)
    ef.keras.utils.set_random_seed(7)
    x, y = ef.random.normal([80, 12, 12, 3]).numpy(), np.arange(80) % 4
    model = ef.keras.Sequential(
        [
            layers.RandomRotation(0.1),
            layers.Conv2D(24, 3, activation="gelu", kernel_initializer="he_normal"),
            layers.BatchNormalization(),
            layers.SeparableConv2D(16, 3, activation="swish"),
            layers.MaxPooling2D(),
            layers.Reshape((16, 16)),
            layers.LSTM(20, return_sequences=True, dropout=0.1),
            layers.LayerNormalization(),
            layers.Flatten(),
            layers.Dropout(0.2),
            layers.Dense(4, "softmax"),
        ]
    )
    model.compile(ef.keras.optimizers.AdamW(clipnorm=1), "sparse_categorical_crossentropy")
    data = x, y, 20
    if source == "dataset":
        rows = ef.data.Dataset.from_tensor_slices((x, y)).shuffle(30).batch(20)
        data = (rows.map(lambda x, y: (x + ef.random.normal(x.shape), y), 2).prefetch(2),)
    history = model.fit(
        *data,
        epochs=3,
        verbose=0,
        callbacks=[
            callbacks.LambdaCallback(on_train_batch_begin=event, on_epoch_end=event),
            callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9),
            callbacks.BackupAndRestore(folder, save_freq=2),
        ],
    )
    weights = b"".join(weight.tobytes() for weight in model.get_weights())
    return hashlib.sha256(weights + repr(history.history).encode()).hexdigest()


def main(folder, threads, source, kill="-1"):
    events = itertools.count()

    def event(*_):
        if next(events) == int(kill):
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(name, arguments):
        if name in ("os.rename", "os.remove") and str(arguments[0]).startswith(folder):
            event()

    sys.addaudithook(audit)
    print(train(folder, int(threads), source, event))


if __name__ == "__main__":
    main(*sys.argv[1:])
