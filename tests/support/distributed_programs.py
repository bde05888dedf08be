"""Training scripts that should end alike on any number of workers, for tests/distribute.

As a program: `distributed_programs.py FOLDER NAME...` stores each worker's results in the folder.
"""

import os
import pickle
import signal
import sys
from pathlib import Path

import numpy as np

import edgeflow as ef

layers = ef.keras.layers
# Batches of 16 leave a last one of a single row, so that all workers but one have none.
ROWS, BATCH = 49, 16


def samples():
    random = np.random.default_rng(0)
    return random.standard_normal((ROWS, 6, 6, 1)).astype(np.float32), random.integers(0, 3, ROWS)


def classifier(*more, **options):
    model = ef.keras.Sequential(
        [
            ef.keras.Input((6, 6, 1)),
            layers.Conv2D(4, 3, activation="relu", kernel_regularizer="l2"),
            *more,
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(3, "softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"], **options)
    return model


def fit_arrays(strategy, folder, **options):
    x, y = samples()
    with strategy.scope():
        model = classifier(**options)
    weights = np.linspace(0.5, 2, ROWS)
    run = model.fit(x, y, BATCH, 2, 0, sample_weight=weights, validation_data=(x[:19], y[:19]))
    return model.get_weights(), run.history, model.evaluate(x, y, 24, verbose=0)


def fit_on_xla(strategy, folder):
    return fit_arrays(strategy, folder, jit_compile=True)


def fit_dataset(strategy, folder):
    data = ef.data.Dataset.from_tensor_slices(samples()).shuffle(ROWS).batch(BATCH)
    with strategy.scope():
        model = classifier()
    # Only the chief's weights may count.
    model.set_weights([w + strategy.rank for w in model.get_weights()])
    return model.fit(data, epochs=2, verbose=0).history, model.get_weights()


def fit_masked_and_summed(strategy, folder):
    random = np.random.default_rng(0)
    tokens = random.integers(1, 9, (ROWS, 7)) * (np.arange(7) < random.integers(1, 8, (ROWS, 1)))
    with strategy.scope():
        x = ef.keras.Input((7,), dtype="int64")
        states = layers.LSTM(5, return_sequences=True)(layers.Embedding(9, 4, mask_zero=True)(x))
        model = ef.keras.Model(x, [layers.Dense(9, "softmax")(states), layers.Dense(1)(states)])
        summed = ef.keras.losses.MeanSquaredError(reduction="sum")
        model.compile(ef.keras.optimizers.SGD(0.01), ["sparse_categorical_crossentropy", summed])
    run = model.fit(tokens, [tokens, tokens[..., None] / 9], BATCH, verbose=0)
    return run.history, model.get_weights()


def fit_own_step(strategy, folder):
    class Regression(ef.keras.Sequential):
        def train_step(self, data):
            with ef.GradientTape() as tape:
                loss = ef.reduce_mean(ef.square(self(data[0])[:, 0] - data[1]))
            weights = self.trainable_weights
            self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
            return {"loss": loss}

    x, y = samples()
    with strategy.scope():
        model = Regression([ef.keras.Input((6, 6, 1)), layers.Flatten(), layers.Dense(1)])
        model.compile("sgd")
    return model.fit(x, y.astype(np.float32), BATCH, verbose=0).history, model.get_weights()


def traced_loop(strategy, folder, wrap=ef.function):
    with strategy.scope():
        weights = ef.Variable(np.full((36, 3), 0.1 + strategy.rank, np.float32))
        optimizer = ef.keras.optimizers.Adam(0.01)

    def step(x, y):
        with ef.GradientTape() as tape:
            logits = ef.reshape(x, [-1, 36]) @ weights
            losses = ef.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits)
            loss = ef.nn.compute_average_loss(losses, global_batch_size=BATCH)
            loss += ef.nn.scale_regularization_loss(ef.nn.l2_loss(weights))
        optimizer.apply_gradients([(tape.gradient(loss, weights), weights)])
        return loss, losses

    @wrap
    def shared_step(batch):
        loss, losses = strategy.run(step, batch)
        return strategy.reduce("SUM", loss), strategy.reduce("MEAN", losses, axis=0)

    data = ef.data.Dataset.from_tensor_slices(samples()).batch(BATCH)
    batches = strategy.experimental_distribute_dataset(data)
    return [[y.numpy() for y in shared_step(batch)] for batch in batches], weights.numpy()


def loop_of_free_sizes(strategy, folder):
    specs = ef.TensorSpec((None, 6, 6, 1), "float32"), ef.TensorSpec((None,), "int64")
    return traced_loop(strategy, folder, ef.function(input_signature=[specs]))


def eager_loop(strategy, folder):
    return traced_loop(strategy, folder, lambda step: step)


def fit_with_statistics_and_files(strategy, folder):
    """Each worker is given a folder of its own, to show who writes."""
    own = folder / f"files_{strategy.rank}"
    with strategy.scope():
        model = classifier(layers.BatchNormalization(), layers.Dropout(0.5))
    callbacks = [
        ef.keras.callbacks.ModelCheckpoint(own / "model.keras"),
        ef.keras.callbacks.CSVLogger(own / "log.csv"),
        ef.keras.callbacks.TensorBoard(own / "board"),
    ]
    own.mkdir()
    model.fit(*samples(), BATCH, verbose=0, callbacks=callbacks)
    ef.train.CheckpointManager(ef.train.Checkpoint(model=model), own / "steps", 1).save()
    return model.get_weights()


def fit_with_backups(strategy, folder):
    """The last worker ends in the second epoch, in the way that FAULT names."""

    class Fault(ef.keras.callbacks.Callback):
        steps = 0

        def on_train_batch_begin(self, batch, logs=None):
            self.steps += 1
            # Step 7 needed the chief, so its backup after step 6 is complete by now.
            if self.steps == 8 and strategy.rank == strategy.num_replicas_in_sync - 1:
                match os.environ.get("FAULT"):
                    case "kill":
                        os.kill(os.getpid(), signal.SIGKILL)
                    case "raise":
                        raise RuntimeError("a fault of this worker's own")
                    case "exit":
                        sys.exit(0)

    with strategy.scope():
        model = classifier(layers.Dropout(0.5))
    fault, backup = Fault(), ef.keras.callbacks.BackupAndRestore(folder / "backup", save_freq=2)
    run = model.fit(*samples(), BATCH, 3, 0, [backup, fault])
    return fault.steps, run.history["loss"][-2:], model.get_weights()


def run(name, folder):
    ef.random.set_seed(1)
    return globals()[name](ef.distribute.MultiWorkerMirroredStrategy(), Path(folder))


if __name__ == "__main__":
    results = {name: run(name, sys.argv[1]) for name in sys.argv[2:]}
    rank = ef.distribute.MultiWorkerMirroredStrategy().rank
    Path(sys.argv[1], f"results_{rank}").write_bytes(pickle.dumps(results))
