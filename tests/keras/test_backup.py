"""A program that is stopped, and run again, ends with the bytes of one that was not."""

import random

import numpy as np
import pytest

import edgeflow as ef
from edgeflow import keras
from edgeflow.keras.callbacks import backup

X = np.random.RandomState(0).standard_normal((32, 3)).astype(np.float32)
Y = (X[:, 0] > 0).astype(np.int32)


class Stopped(BaseException):
    pass


class Shuffled(keras.utils.Sequence):
    """The usual recipe, with a generator of its own beside the global ones."""

    def __init__(self, seed=1):
        super().__init__()
        self.order, self.noise = np.arange(32), np.random.default_rng(seed)

    def __len__(self):
        return 4

    def __getitem__(self, index):
        rows = self.order[index * 8 : index * 8 + 8]
        return X[rows] + self.noise.normal(size=3) + random.random(), Y[rows]

    def on_epoch_end(self):
        np.random.shuffle(self.order)


def noisy_rows():
    rows = ef.data.Dataset.from_tensor_slices((X, Y))
    return rows.map(lambda x, y: (x + np.random.normal(size=3).astype("f"), y))


def random_batches(generator=np.random):
    while True:
        rows = generator.choice(32, 8)
        yield X[rows], Y[rows]


def two_phases(model, fit):
    fit(X, Y, batch_size=8)
    model.compile(keras.optimizers.Adam(1e-4), "sparse_categorical_crossentropy")
    return fit(X[:16], Y[:16], batch_size=4)


PROGRAMS = {
    "arrays": lambda _, fit: fit(X, Y, batch_size=8, validation_data=(X, Y)),
    "sequence": lambda _, fit: fit(Shuffled()),
    "sequence in steps": lambda _, fit: fit(Shuffled(), steps_per_epoch=3),
    "map": lambda _, fit: fit(noisy_rows().shuffle(12).batch(8)),
    "prefetched map": lambda _, fit: fit(noisy_rows().batch(8).prefetch(1)),
    "repeated map": lambda _, fit: fit(
        noisy_rows().repeat().shuffle(12).batch(8),
        steps_per_epoch=4,
        validation_data=noisy_rows().batch(16),
    ),
    "generator": lambda _, fit: fit(random_batches(), steps_per_epoch=4),
    "two phases": two_phases,
    "equal phases": lambda _, fit: [fit(X, Y, batch_size=16) for _ in range(3)][-1],
}


def run(program, folder, stop_at=None, **options):
    """As a new process would: its weights, its last history, and how many steps it took."""
    backup._finished_fits.clear()
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    steps = []

    def count(batch, logs):
        steps.append(batch)
        if len(steps) == stop_at:
            raise Stopped

    def fit(*data, **settings):
        callbacks = [
            keras.callbacks.LambdaCallback(on_train_batch_end=count, on_epoch_end=count),
            keras.callbacks.BackupAndRestore(folder, save_freq=2, **options),
        ]
        return model.fit(*data, epochs=3, verbose=0, callbacks=callbacks, **settings).history

    history = program(model, fit)
    return [weight.tobytes() for weight in model.get_weights()], history, len(steps)


def stop(program, folder, at, **options):
    with pytest.raises(Stopped):
        run(program, folder, at, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_stopped_program_goes_on_to_the_same_weights_and_history(name, tmp_path):
    *expected, steps = run(PROGRAMS[name], tmp_path)
    for before_the_end in 0, 2, 4, 6:
        stop(PROGRAMS[name], tmp_path, steps - before_the_end)
        *resumed, steps_again = run(PROGRAMS[name], tmp_path)
        assert resumed == expected, before_the_end
        assert steps_again < steps
        assert not list(tmp_path.iterdir())


def test_it_may_be_stopped_again_in_the_fit_that_it_repeats(tmp_path):
    weights, _, steps = run(two_phases, tmp_path)
    stop(two_phases, tmp_path, steps - 2)
    stop(two_phases, tmp_path, 12)
    resumed, _, steps_again = run(two_phases, tmp_path)
    assert resumed == weights
    assert steps_again < steps / 2


def test_data_that_cannot_be_repeated_is_named(tmp_path):
    def unseeded(_, fit):
        fit(random_batches(np.random.default_rng()), steps_per_epoch=4)

    stop(unseeded, tmp_path, 8)
    with pytest.warns(UserWarning, match="other batches than before the backup"):
        run(unseeded, tmp_path)


def test_a_double_checkpoint_outlives_damage_to_the_last(tmp_path):
    program = PROGRAMS["arrays"]
    weights, *_ = run(program, tmp_path)
    stop(program, tmp_path, 8, double_checkpoint=True)
    max(tmp_path.glob("*.safetensors")).write_bytes(b"cut")
    with pytest.warns(UserWarning, match="the backup before it is used"):
        assert run(program, tmp_path, double_checkpoint=True)[0] == weights
