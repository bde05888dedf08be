"""What programs for Keras 2 use, and TensorFlow's `tf.keras` mostly still has."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import edgeflow as tf
from edgeflow import keras
from edgeflow.keras import backend, layers
from edgeflow.keras.preprocessing.text import Tokenizer, tokenizer_from_json

X = np.array([[-4, 1, 9], [16, 0, 4]], np.float32)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("mean", (X > 0, -1), [2 / 3, 2 / 3]),
        ("std", (X, 0, True), [[10, 0.5, 2.5]]),
        ("sum", (X,), 26),
        ("max", (X, 1), [9, 16]),
        ("sqrt", (X,), [[0, 1, 3], [4, 0, 2]]),
        ("clip", (X, 0, None), [[0, 1, 9], [16, 0, 4]]),
        ("clip", (X, None, 2), [[-4, 1, 2], [2, 0, 2]]),
        ("clip", (X, 3, 2), np.full((2, 3), 3)),
        ("dot", (X[None], X.T), np.dot(X[None], X.T)),
        ("argmax", (X,), [2, 0]),
        ("concatenate", ([X, X],), np.hstack([X, X])),
        ("expand_dims", (X,), X[..., None]),
        ("flatten", (X,), X.ravel()),
        ("random_normal", ([2], 3, 0), [3, 3]),
        ("int_shape", (X,), (2, 3)),
    ],
)
def test_a_backend_function_has_the_defaults_of_keras(name, arguments, expected):
    result = np.asarray(getattr(backend, name)(*arguments))
    assert result.shape == np.shape(expected)
    assert_allclose(result, expected, rtol=1e-6)


def test_a_loss_is_written_with_backend_functions():
    def root_mean_square(y_true, y_pred):
        return backend.sqrt(backend.mean(backend.square(y_pred - y_true) * backend.constant(2)))

    model = keras.Sequential([keras.Input((3,)), layers.Identity()])
    model.compile(loss=root_mean_square)
    assert backend.int_shape(model.output) == (None, 3)
    assert model.evaluate(X, X + 3, verbose=0) == pytest.approx(math.sqrt(18))


@pytest.mark.parametrize(
    "name", ["Adadelta", "Adagrad", "Adam", "AdamW", "Nadam", "RMSprop", "SGD"]
)
def test_lr_is_the_learning_rate(name):
    optimizer = getattr(keras.optimizers, name)(lr=0.5)
    assert float(optimizer.learning_rate) == 0.5
    backend.set_value(optimizer.lr, 0.25)
    optimizer.lr = optimizer.lr / 2
    assert optimizer.get_config()["learning_rate"] == 0.125
    with pytest.raises(TypeError, match="only one"):
        type(optimizer)(0.1, lr=0.5)


def filled(value, **units):
    model = keras.Sequential([keras.Input((2,))])
    for name, count in units.items():
        model.add(layers.Dense(count, name=name))
    model.set_weights([np.full(weight.shape, value) for weight in model.weights])
    return model


def values(model):
    return [weight.max() for weight in model.get_weights()]


@pytest.mark.parametrize("name", ["old.weights.h5", "old.keras", "old.h5"])
def test_skip_mismatch_keeps_the_whole_of_a_layer_that_does_not_fit(tmp_path, name):
    old, new = filled(1, a=2, b=3, c=4), filled(0, a=2, b=5, c=4)
    (old.save_weights if "weights" in name else old.save)(tmp_path / name)
    with pytest.raises(ValueError, match="do not fit"):
        new.load_weights(tmp_path / name)
    with pytest.warns(UserWarning, match="not loaded"):
        new.load_weights(tmp_path / name, skip_mismatch=True)
    assert values(new) == [1, 1, 0, 0, 0, 0]


def test_by_name_loads_the_layers_that_share_a_name(tmp_path):
    old, new = filled(1, body=2, head=3), filled(0, stem=2, body=2, other=3)
    old.save(tmp_path / "old.h5")
    new.load_weights(tmp_path / "old.h5", by_name=True)
    assert values(new) == [0, 0, 1, 1, 0, 0]
    with pytest.raises(ValueError, match="no layer"):
        filled(0, stem=2).load_weights(tmp_path / "old.h5", by_name=True)
    old.save(tmp_path / "old.keras")
    with pytest.raises(ValueError, match="by_name needs"):
        new.load_weights(tmp_path / "old.keras", by_name=True)


def test_a_summary_shows_nested_and_frozen_layers():
    base = filled(0, frozen=3, free=1)
    base.layers[0].trainable = False
    lines = []
    model = keras.Sequential([keras.Input((2,)), base, layers.Flatten()])
    model.summary(lines.append, expand_nested=True, show_trainable=True)
    assert [line.split()[-2:] for line in lines[3:7]] == [
        ["13", "Y"], ["9", "N"], ["4", "Y"], ["0", "-"],
    ]  # fmt: skip
    assert lines[4].startswith("  frozen (Dense)")


def summary_rows(**layout):
    lines = []
    filled(0, stem=3, middle=2, head=1).summary(lines.append, **layout)
    return lines[1:-3]


@pytest.mark.parametrize("show_trainable", [False, True])
@pytest.mark.parametrize("line_length", [36, 120])
def test_a_summary_is_as_wide_as_asked(line_length, show_trainable):
    rows = summary_rows(line_length=line_length, show_trainable=show_trainable)
    assert set(map(len, rows)) == {line_length}


@pytest.mark.parametrize(
    "layout",
    [
        {"positions": [10, 30, 40]},
        {"positions": [0.25, 0.75, 1], "line_length": 40},
        {"positions": [0.25, 0.75, 0.9, 1], "line_length": 40},
    ],
)
def test_a_summary_wraps_cells_within_the_given_columns(layout):
    rows = summary_rows(**layout)
    assert set(map(len, rows)) == {40}
    assert rows[0].index("Output shape") == 10
    assert [row[:10] for row in rows[3:5]] == ["stem (D   ", "ense)     "]


@pytest.mark.parametrize("layer_range", [["middle", "head"], ("h.*", "mid")])
def test_a_summary_shows_a_range_of_layers(layer_range):
    rows = summary_rows(layer_range=layer_range)
    assert [row.split()[0] for row in rows[2:-1]] == ["middle", "head"]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"layer_range": ["stem", "tail"]}, "matches 'tail'"),
        ({"layer_range": ["stem"]}, "a pair"),
        ({"positions": [0.5, 0.2, 1]}, "rising"),
        ({"line_length": 0}, "positive"),
        ({"width": 80}, "width"),
    ],
)
def test_a_summary_refuses_a_bad_layout(layout, message):
    with pytest.raises((TypeError, ValueError), match=message):
        summary_rows(**layout)


def test_a_number_of_steps_may_be_a_whole_float():
    model = filled(0, only=1)
    model.compile("sgd", "mse")
    data = tf.data.Dataset.from_tensors((np.ones((1, 2), "f"), np.ones((1, 1), "f"))).repeat()
    two = np.ceil(3 / 2)
    model.fit(data, steps_per_epoch=two, validation_data=data, validation_steps=two, verbose=0)
    assert int(model.optimizer.iterations) == 2
    assert len(model.predict(data, steps=two, verbose=0)) == 2
    with pytest.raises(ValueError, match=r"steps must be a whole number, not 1\.5"):
        model.evaluate(data, steps=1.5)


def test_a_progbar_ends_with_the_means_over_its_steps(capsys):
    bar = keras.utils.Progbar(4, stateful_metrics=["last"])
    bar.update(1, [("loss", tf.constant(8.0)), ("last", 1)])
    assert not capsys.readouterr().out
    bar.add(3, [("loss", 4), ("last", 2)])
    line = capsys.readouterr().out
    assert line.startswith("4/4")
    assert line.endswith("loss 5  last 2\n")


TEXTS = ["The cat, the DOG.", "a dog's dog!", ["The", "end"]]


def fitted(**options):
    tokenizer = Tokenizer(**options)
    tokenizer.fit_on_texts(TEXTS)
    return tokenizer


def test_a_tokenizer_numbers_words_by_count_and_then_by_first_use():
    assert list(fitted().word_index) == ["the", "dog", "cat", "a", "dog's", "end"]
    assert fitted(num_words=3).texts_to_sequences(["cat dog bird the"]) == [[2, 1]]
    tokenizer = fitted(num_words=4, oov_token="?")
    assert tokenizer.texts_to_sequences(["cat dog bird the"]) == [[1, 3, 1, 2]]
    assert tokenizer.sequences_to_texts(np.array([[2, 4, 0, 3]])) == ["the ? ? dog"]
    letters = Tokenizer(char_level=True)
    letters.fit_on_texts(["Ab b"])
    assert letters.word_index == {"b": 1, "a": 2, " ": 3}


@pytest.mark.parametrize(
    ("mode", "the", "cat"),
    [
        ("binary", 1, 1),
        ("count", 2, 1),
        ("freq", 2 / 3, 1 / 3),
        ("tfidf", (1 + math.log(2)) * math.log(1 + 3 / 3), math.log(1 + 3 / 2)),
    ],
)
def test_a_tokenizer_gives_the_same_matrix_after_json(mode, the, cat):
    for tokenizer in fitted(), tokenizer_from_json(fitted().to_json()):
        matrix = tokenizer.texts_to_matrix(["the cat the bird"], mode)
        assert_allclose(matrix, [[0, the, 0, cat, 0, 0, 0]])


def test_a_tokenizer_refuses_bad_input():
    with pytest.raises(TypeError, match="a text is"):
        Tokenizer().fit_on_texts([math.nan])
    with pytest.raises(ValueError, match="fit_on_texts"):
        Tokenizer().texts_to_matrix(["a"])
    with pytest.raises(ValueError, match="mode is"):
        fitted().texts_to_matrix(["a"], "tf_idf")
    with pytest.raises(ValueError, match="not the JSON"):
        tokenizer_from_json("[]")
    assert_array_equal(Tokenizer(3).sequences_to_matrix([[2, 7]]), [[0, 0, 1]])


def test_outputs_and_activations_have_names():
    assert filled(0, body=2, head=1).output_names == ["head"]
    given = ("relu", None, "swish")
    names = [keras.activations.serialize(keras.activations.get(name)) for name in given]
    assert names == ["relu", "linear", "silu"]


def test_fit_generator_takes_steps_and_then_epochs():
    model = filled(0, head=1)
    model.compile("sgd", "mse")
    batches = itertools.repeat((np.ones((1, 2)), np.ones((1, 1))))
    assert model.fit_generator(batches, 3, 2, verbose=0).epoch == [0, 1]
    assert int(model.optimizer.iterations) == 6
