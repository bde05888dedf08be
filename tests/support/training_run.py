"""A seeded run of `fit`, which prints a hash of its weights and history.

python training_run.py FOLDER THREADS arrays|dataset KILL. It is killed outright before the KILL-th
event: a batch's start, an epoch's end, or any change that it makes to a file's name. With "each",
a smaller model is killed before each event in turn, and the hash of each resumed run is printed.
"""

import hashlib
import itertools
import multiprocessing
import os
import signal
import sys

import numpy as np

import edgeflow as ef
from edgeflow.keras import callbacks, layers


def many_layers():
    return [
        layers.RandomRotation(0.1),
        layers.Conv2D(24, 3, activation="gelu", kernel_initializer="he_normal"),
        layers.BatchNormalization(),
        layers.SeparableConv2D(16, 3, activation="swish"),
        layers.MaxPooling2D(),
        layers.Reshape((16, 16)),
        layers.LSTM(20, return_sequences=True, dropout=0.1),
        layers.LayerNormalization(),
    ]


def train(folder, source, kill, hidden):
    events = itertools.count()

    def event(*_):
        if next(events) == kill:
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(name, arguments):
        if name in ("os.rename", "os.remove") and str(arguments[0]).startswith(folder):
            event()

    sys.addaudithook(audit)
    ef.keras.utils.set_random_seed(7)
    x, y = ef.random.normal([80, 12, 12, 3]).numpy(), np.arange(80) % 4
    head = [layers.Flatten(), layers.Dropout(0.2), layers.Dense(4, "softmax")]
    model = ef.keras.Sequential(hidden() + head)
    model.compile(ef.keras.optimizers.AdamW(clipnorm=1), "sparse_categorical_crossentropy")
    data = x, y, 20
    if source == "dataset":
        rows = ef.data.Dataset.from_tensor_slices((x, y)).shuffle(30).batch(20)
        data = (rows.map(lambda x, y: (x + ef.random.normal(x.shape), y), 2).prefetch(2),)
    listed = [
        callbacks.LambdaCallback(on_train_batch_begin=event, on_epoch_end=event),
        callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9),
        callbacks.BackupAndRestore(folder, save_freq=2),
    ]
    history = model.fit(*data, epochs=3, verbose=0, callbacks=listed).history
    weights = b"".join(weight.tobytes() for weight in model.get_weights())
    print(hashlib.sha256(weights + repr(history).encode()).hexdigest(), flush=True)


def kill_at_each_event(folder, source):
    """The last run is never killed. Forks spare each run the imports."""

    def exit_status(name, kill):
        arguments = os.path.join(folder, name), source, kill, list
        process = multiprocessing.get_context("fork").Process(target=train, args=arguments)
        process.start()
        process.join()
        return process.exitcode

    for kill in itertools.count():
        if (status := exit_status(str(kill), kill)) != -signal.SIGKILL:
            return status
        assert exit_status(str(kill), None) == 0


def main(folder, threads, source, kill):
    ef.config.threading.set_intra_op_parallelism_threads(int(threads))
    if kill == "each":
        return kill_at_each_event(folder, source)
    return train(folder, source, int(kill), many_layers)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
