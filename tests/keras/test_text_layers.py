"""Text and lookup layers, against what Keras 3.16 gave for the same code."""

import gzip
import json
import zipfile

import numpy as np
import pytest

import edgeflow as ef
from support import keras_text_programs as programs
from support.keras_text_programs import LABELS, OTHERS, TEXTS
from support.tensorflow_programs import assert_same, plain

RECORDED = json.loads(gzip.decompress(programs.RECORDED.read_bytes()))
keras, layers = ef.keras, ef.keras.layers


# Keras declares float32 for the vectors of its lookups, and gives int64. Ours are float32.
IN_EVERY_MODE = ("modes", "string_lookup", "integer_lookup")


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_a_program_gives_the_result_of_keras(name):
    results = [plain(programs.PROGRAMS[name](ef)), RECORDED[name]]
    if name in IN_EVERY_MODE:
        results = json.loads(json.dumps(results).replace('"int64"', '"float32"'))
    assert_same(*results)


def test_a_file_of_keras_loads_with_its_vocabularies_and_is_saved_again(tmp_path):
    model = keras.models.load_model(programs.FILES / "table.keras")
    assert_same(plain(model.predict(programs.table(ef), verbose=0)), RECORDED["table.keras"])
    model.save(tmp_path / "again.keras")
    again = keras.models.load_model(tmp_path / "again.keras")
    assert_same(plain(again(programs.table(ef))), RECORDED["table.keras"])


def test_a_file_without_its_vocabularies_is_refused(tmp_path):
    with (
        zipfile.ZipFile(programs.FILES / "table.keras") as whole,
        zipfile.ZipFile(tmp_path / "cut.keras", "w") as cut,
    ):
        for name in whole.namelist():
            if not name.startswith("assets"):
                cut.writestr(name, whole.read(name))
    with pytest.raises(ValueError, match="lacks the vocabulary"):
        keras.models.load_model(tmp_path / "cut.keras")


def test_a_model_without_an_input_takes_lists_and_datasets_and_is_saved(tmp_path):
    standardize = programs.without_markup(ef)
    inner = keras.Sequential([layers.Embedding(40, 3, mask_zero=True), layers.GRU(2)])
    first = programs.vectorizer(ef, standardize=standardize)
    model = keras.Sequential([first, inner, layers.Dense(1)])
    model.compile("adam", "mse")
    model.fit(ef.data.Dataset.from_tensor_slices((TEXTS, LABELS)).batch(2), verbose=0)
    model.summary()
    expected = model.layers[-1](inner(first(OTHERS)))
    np.testing.assert_allclose(model.predict(OTHERS, verbose=0), expected, atol=1e-6)
    model.save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="standardize: pass it in custom_objects"):
        keras.models.load_model(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras", {"standardize": standardize})
    np.testing.assert_allclose(loaded(OTHERS), expected, atol=1e-6)


def test_a_model_that_computes_with_strings_runs_eagerly():
    class Lengths(keras.Model):
        def call(self, texts):
            return ef.strings.length(texts)

    assert Lengths().predict(["a", "bcd", ""], batch_size=2, verbose=0).tolist() == [1, 3, 0]


def test_a_traced_integer_lookup_finds_every_key():
    keys = np.random.default_rng(0).permutation(200)[:37] - 100
    lookup = ef.function(layers.IntegerLookup(vocabulary=keys, oov_token=999))
    expected = [list(keys).index(x) + 1 if x in keys else 0 for x in range(-101, 101)]
    assert lookup(ef.range(-101, 101)).numpy().tolist() == expected


@pytest.mark.parametrize("content", [b"a\nb\n", b"\xef\xbb\xbfa\r\nb"])
def test_a_vocabulary_file_has_a_token_on_each_line(content, tmp_path):
    (tmp_path / "words.txt").write_bytes(content)
    assert layers.StringLookup(vocabulary=tmp_path / "words.txt").get_vocabulary(False) == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: layers.StringLookup(vocabulary=["a", "a"]), "more than once"),
        (lambda: layers.StringLookup(num_oov_indices=2), "hash"),
        (lambda: layers.StringLookup(vocabulary=["a"], num_oov_indices=0)(["b"]), "not in the"),
        (lambda: layers.IntegerLookup(vocabulary=[1], num_oov_indices=0)([2]), "not in the"),
        (lambda: layers.StringLookup.from_config({"vocabulary": "words.txt"}), "never opened"),
        (lambda: layers.TextVectorization(ragged=True), "no ragged"),
        (lambda: layers.TextVectorization(output_mode="count")(["a"]), "call adapt"),
        (lambda: layers.TextVectorization()([["a", "b"]]), "the last size is 2"),
        (lambda: programs.classifier(ef).predict(np.zeros(2), verbose=0), "takes strings"),
    ],
)
def test_a_misuse_is_named(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
