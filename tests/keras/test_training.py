"""What `fit` takes, what its callbacks write, and what it says when something is wrong."""

import csv

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import edgeflow as ef
from edgeflow import keras
from edgeflow.keras import callbacks, layers
from support.keras_programs import CLASSES, ONE_HOT, X, classifier


def compiled(**options):
    model = classifier(keras)
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"], **options)
    return model


def batches():
    return [(X[start : start + 4], CLASSES[start : start + 4]) for start in (0, 4, 8)]


class Batches(keras.utils.Sequence):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return batches()[index]


def dataset():
    return ef.data.Dataset.from_tensor_slices((X, CLASSES)).batch(4)


@pytest.mark.parametrize(
    "fit",
    [
        lambda fit: fit(X.tolist(), CLASSES.tolist(), 4),
        lambda fit: fit(ef.constant(X, ef.float64), CLASSES[:, None].astype(np.uint8), 4),
        lambda fit: fit(dataset()),
        lambda fit: fit(dataset().repeat(), steps_per_epoch=3),
        lambda fit: fit(iter(batches() * 2), steps_per_epoch=3),
        lambda fit: fit(Batches()),
    ],
    ids=["lists", "other types", "a dataset", "an endless dataset", "a generator", "a Sequence"],
)
def test_every_kind_of_data_trains_alike(fit):
    model, reference = compiled(), compiled()
    history = fit(lambda *a, **k: model.fit(*a, **k, epochs=2, shuffle=False, verbose=0)).history
    assert history == reference.fit(X, CLASSES, 4, 2, 0, shuffle=False).history
    np.testing.assert_array_equal(model.predict(X, verbose=0), reference.predict(X, verbose=0))


def test_eager_steps_and_single_batches_train_as_fit_does():
    models = compiled(), compiled(run_eagerly=True), compiled()
    for model in models[:2]:
        model.fit(X, CLASSES, 4, shuffle=False, verbose=0)
    for batch in batches():
        models[2].train_on_batch(*batch)
    for model in models[1:]:
        np.testing.assert_allclose(model(X), models[0](X), 0, 1e-6)


def test_batches_of_many_lengths_share_a_trace():
    traced = []
    spy = layers.Lambda(lambda x: traced.append(x.shape) or x)
    model = keras.Sequential([layers.Embedding(4, 3), spy, layers.GRU(2), layers.Dense(1)])
    model.compile("adam", "mse")
    model.fit([(np.ones((2, n), int), np.ones(2)) for n in range(1, 20)], epochs=2, verbose=0)
    assert len(traced) <= 5


def test_training_adds_no_layers():
    inner = classifier(keras)
    model = keras.Model(x := keras.Input((3,)), inner(x))
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(X, CLASSES, verbose=0)
    assert model.layers[1:] == [inner]


def test_each_epoch_shuffles_anew_and_sees_every_sample():
    class Spy(keras.Model):
        def train_step(self, data):
            return {"seen": data[0]}

    model = Spy()
    model.compile()
    first, second = model.fit(np.arange(30), batch_size=30, epochs=2, verbose=0).history["seen"]
    assert sorted(first) == sorted(second) == list(range(30))
    assert list(first) != list(second)


def test_callbacks_write_the_history_down(tmp_path):
    model = compiled()
    listed = [
        callbacks.CSVLogger(tmp_path / "log.csv"),
        callbacks.TensorBoard(tmp_path, histogram_freq=1),
        callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras", "val_loss", save_best_only=True),
    ]
    wrong = X, (CLASSES + 1) % 4
    history = model.fit(X, CLASSES, 4, 3, 0, listed, validation_data=wrong).history
    with (tmp_path / "log.csv").open() as file:
        assert [float(row["val_loss"]) for row in csv.DictReader(file)] == history["val_loss"]
    train, held_out = (
        EventAccumulator(str(tmp_path / x)).Reload() for x in ("train", "validation")
    )
    assert [event.value for event in train.Scalars("epoch_loss")] == history["loss"]
    assert [event.value for event in held_out.Scalars("epoch_loss")] == history["val_loss"]
    assert len(train.Tags()["histograms"]) == 4
    assert any(model.layers[0].name in node.name for node in train.Graph().node)
    best = {1 + int(np.argmin(history["val_loss"][:count])) for count in (1, 2, 3)}
    assert {int(path.stem) for path in tmp_path.glob("*.keras")} == best
    saved = keras.models.load_model(tmp_path / f"{max(best)}.keras")
    assert saved.evaluate(*wrong, 4, verbose=0)[0] == min(history["val_loss"])


def test_tensorboard_gets_the_embeddings(tmp_path):
    model = keras.Sequential([layers.Embedding(4, 3), layers.Dense(1)])
    model.compile("sgd", "mse")
    board = callbacks.TensorBoard(tmp_path, profile_batch=0, embeddings_freq=1)
    model.fit(CLASSES, X[:, 0], verbose=0, callbacks=[board])
    (table,) = tmp_path.rglob("tensors.tsv")
    np.testing.assert_allclose(np.loadtxt(table), model.layers[0].embeddings, 1e-6)


def test_a_loss_that_is_not_finite_can_stop_the_run():
    with pytest.warns(UserWarning, match="the loss is nan"):
        history = compiled().fit(X * np.nan, CLASSES, 4, 5, 0, [callbacks.TerminateOnNaN()])
    assert history.epoch == [0]


def test_a_log_gets_one_line_for_each_epoch_and_a_summary_counts_weights(capsys):
    (model := compiled()).fit(X, CLASSES, 4, epochs=2, validation_split=0.2)
    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith("Epoch 1/2  2/2") and "val_accuracy" in second
    model.layers[0].trainable = False
    model.summary()
    assert "Trainable params: 24\nNon-trainable params: 20" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda m: m.fit(X, CLASSES[:9]), "one number of samples"),
        (lambda m: m.fit(X, ONE_HOT), "leave `sparse_` out"),
        (lambda m: m.fit(X, CLASSES + 1), "not below the number of classes"),
        (lambda m: m.fit(X, CLASSES - 1), "a label is negative"),
        (lambda m: m.fit(X[:, :2], CLASSES), r"takes the shape \(None, 3\), not \(10, 2\)"),
        (lambda m: m.fit(X[:0], CLASSES[:0]), "no data to train on"),
        (lambda m: m.fit(X), "no target"),
        (lambda m: m.fit(X.astype(str), CLASSES), "takes numbers"),
        (lambda m: m.fit(dataset().repeat()), "steps_per_epoch is needed"),
        (lambda m: m.fit(dataset(), validation_split=0.1), "validation_split needs arrays"),
        (lambda m: m.compile("adma"), "did you mean Adam"),
        (lambda m: m.save("model.tflite"), "use edgeflow.convert"),
        (lambda m: classifier(keras).fit(X, CLASSES), r"call compile\(\)"),
    ],
)
def test_misuse_is_explained_and_changes_no_weight(misuse, message):
    model = compiled()
    with pytest.raises(ValueError, match=message):
        misuse(model)
    np.testing.assert_array_equal(model(X), compiled()(X))
