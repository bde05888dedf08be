"""Programs with text layers that run alike on TensorFlow and on edgeflow.

python tests/support/keras_text_programs.py     # with TensorFlow: records what it gives
"""

import gzip
import json
import re
import string
from pathlib import Path

import numpy as np

FILES = Path(__file__).parents[1] / "keras" / "text_files"
RECORDED = FILES / "recorded.json.gz"
TEXTS = ["The cat's HAT, the <br />mat!", "a cat\tand a DOG", "Élan élan b\xa0c", "", "dog the dog"]
OTHERS = ["the zebra, THE Cat", "?!", "ÉLAN a\x0bdog<br />b\xa0c [UNK] mat mat mat"]
LABELS = np.array([0, 1, 0, 1, 1], np.float32)
WORDS = [["b", "a", "b"], ["", "c", "d"], ["c", "b", "é"]]
NUMBERS = [[7, -3, 7], [0, 2**40, 12], [12, 7, 5]]
MODES = ("int", "multi_hot", "count", "tf_idf")


def without_markup(tf):
    def standardize(texts):
        plain = tf.strings.regex_replace(tf.strings.lower(texts), "<br />", " ")
        return tf.strings.regex_replace(plain, f"[{re.escape(string.punctuation)}]", "")

    return standardize


def vectorizer(tf, data=TEXTS, **options):
    layer = tf.keras.layers.TextVectorization(**options)
    layer.adapt(data)
    return layer


def _vectorized(tf, **options):
    layer = vectorizer(tf, **options)
    column = tf.constant(OTHERS)[:, None]
    return [tf.constant(layer.get_vocabulary()), layer(OTHERS), layer(column), layer(OTHERS[0])]


def _looked_up(tf, kind, data, sought, **options):
    layer = getattr(tf.keras.layers, kind)(**options)
    layer.adapt(np.array(data))
    return [str(list(map(str, layer.get_vocabulary()))), layer(np.array(sought))]


def _in_a_dataset(tf):
    texts = tf.data.Dataset.from_tensor_slices(TEXTS)
    layers = [vectorizer(tf, data, output_mode="tf_idf") for data in (texts, texts.batch(2))]
    return [list(texts.batch(3).map(layer)) for layer in layers]


def _seeded(model):
    random = np.random.RandomState(0)
    model.set_weights([random.randn(*x.shape) / 2 for x in model.get_weights()])
    model.compile("sgd", "binary_crossentropy")
    return model


def classifier(tf, shape=(1,), **options):
    layers, first = tf.keras.layers, vectorizer(tf, **options)
    middle = [layers.Embedding(40, 4), layers.GlobalAveragePooling1D()]
    stack = [first, *([] if "output_mode" in options else middle), layers.Dense(1, "sigmoid")]
    return _seeded(tf.keras.Sequential([tf.keras.Input(shape, dtype="string"), *stack]))


def table_model(tf):
    layers = tf.keras.layers
    kinds = {"text": ((), "string"), "town": ((1,), "string"), "code": ((1,), "int64")}
    inputs = {name: tf.keras.Input(shape, dtype=x, name=name) for name, (shape, x) in kinds.items()}
    town, code = layers.StringLookup(output_mode="one_hot"), layers.IntegerLookup()
    town.adapt(WORDS)
    code.adapt(NUMBERS)
    features = [
        vectorizer(tf, output_mode="tf_idf", ngrams=2)(inputs["text"]),
        town(inputs["town"]),
        layers.CategoryEncoding(code.vocabulary_size())(code(inputs["code"])),
    ]
    return _seeded(tf.keras.Model(inputs, layers.Dense(1, "sigmoid")(layers.concatenate(features))))


def table(tf):
    towns, codes = tf.constant(["a", "x", "é", "b", "b"]), tf.constant([7, 1, 5, 0, 7], "int64")
    return {"text": tf.constant(TEXTS), "town": towns, "code": codes[:, None]}


def _fitted(model, x):
    history = model.fit(x, LABELS, batch_size=2, epochs=2, shuffle=False, verbose=0).history
    return [history["loss"], model.evaluate(x, LABELS, verbose=0), model.predict(x, verbose=0)]


PROGRAMS = {
    "modes": lambda tf: [_vectorized(tf, output_mode=mode) for mode in MODES],
    "lengths": lambda tf: _vectorized(tf, max_tokens=6, output_sequence_length=5),
    "padded": lambda tf: _vectorized(
        tf, max_tokens=30, pad_to_max_tokens=True, output_mode="tf_idf"
    ),
    "ngrams": lambda tf: [_vectorized(tf, ngrams=n) for n in (2, (3, 1))],
    "standardize": lambda tf: [
        _vectorized(tf, standardize=x)
        for x in (None, "lower", "strip_punctuation", without_markup(tf))
    ],
    "split": lambda tf: [
        _vectorized(tf, split=x) for x in ("character", None, lambda x: tf.strings.split(x, "a"))
    ],
    "given_vocabulary": lambda tf: tf.keras.layers.TextVectorization(
        output_mode="tf_idf", vocabulary=["mat", "the"], idf_weights=[0.5, 2.0]
    )(OTHERS),
    "in_a_dataset": _in_a_dataset,
    "string_lookup": lambda tf: [
        _looked_up(tf, "StringLookup", WORDS, [["b", "z", "b", ""]], output_mode=x, mask_token=mask)
        for x in (*MODES, "one_hot")
        for mask in (None, "")
    ],
    "integer_lookup": lambda tf: [
        _looked_up(tf, "IntegerLookup", NUMBERS, [[7, -8, 0, 2**40, 7, 99]], output_mode=x, **more)
        for x in (*MODES, "one_hot")
        for more in ({}, {"mask_token": 0, "num_oov_indices": 3, "max_tokens": 7})
    ],
    "inverted": lambda tf: [
        _looked_up(tf, "StringLookup", WORDS, [0, 1, 2, 50, -1], invert=True, mask_token=""),
        _looked_up(tf, "IntegerLookup", NUMBERS, [0, 1, 2, 50, -1], invert=True),
    ],
    "category_encoding": lambda tf: [
        tf.keras.layers.CategoryEncoding(4, mode)(np.array(ids))
        for mode in ("one_hot", "multi_hot", "count")
        for ids in ([3, 0, 3], [[1], [2]], [[1, 1], [0, 9]])
    ],
    "count_weights": lambda tf: tf.keras.layers.CategoryEncoding(3, "count")(
        np.array([[1, 1], [0, 2]]), count_weights=np.array([[0.5, 2], [3, 4]], np.float32)
    ),
    "fit_ids": lambda tf: _fitted(classifier(tf, output_sequence_length=4), tf.constant(TEXTS)),
    "fit_any_length": lambda tf: _fitted(classifier(tf, shape=()), tf.constant(TEXTS)),
    "fit_table": lambda tf: _fitted(table_model(tf), table(tf)),
}

if __name__ == "__main__":
    import tensorflow
    from tensorflow_programs import plain

    FILES.mkdir(exist_ok=True)
    results = {name: plain(program(tensorflow)) for name, program in PROGRAMS.items()}
    saved = table_model(tensorflow)
    saved.save(FILES / "table.keras")
    results["table.keras"] = plain(saved.predict(table(tensorflow), verbose=0))
    RECORDED.write_bytes(gzip.compress(json.dumps(results).encode(), mtime=0))
