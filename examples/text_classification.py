"""Recurrent text classification: which language a message is in, from its first characters."""

import sys

import numpy as np
from catalogues import translations, vocabulary, words

import edgeflow as ef
from edgeflow.keras import layers

LANGUAGES, LENGTH = ["de", "es", "fr", "it", "pl", "sv"], 32
count, epochs = (400, 3) if "--small" in sys.argv else (5000, 6)
ef.keras.utils.set_random_seed(0)
labelled = {
    " ".join(words(text))[:LENGTH]: label
    for label, language in enumerate(LANGUAGES)
    for _, text in translations(language)[:count]
    if len(words(text)) > 1
}
numbers = vocabulary(labelled, 64)


def encoded(texts: list[str]) -> np.ndarray:
    rows = [[numbers.get(character, 1) for character in text] for text in texts]
    return ef.keras.utils.pad_sequences(rows, padding="post")


order = np.random.permutation(len(labelled))
x, y = encoded(list(labelled))[order], np.array(list(labelled.values()))[order]
held_out = len(x) // 10

model = ef.keras.Sequential(
    [
        ef.keras.Input((None,), dtype="int32", name="characters"),
        layers.Embedding(64, 16, mask_zero=True),
        layers.Bidirectional(layers.LSTM(48)),
        layers.Dense(len(LANGUAGES), activation="softmax", name="language"),
    ]
)
rate = ef.keras.optimizers.schedules.CosineDecay(1e-2, epochs * len(x) // 64)
optimizer = ef.keras.optimizers.Adam(rate, global_clipnorm=1.0)
model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(x[held_out:], y[held_out:], batch_size=64, epochs=epochs)

ef.convert(model, "language.eflow", labels=LANGUAGES)
interpreter = ef.Interpreter("language.eflow")
print(f"test accuracy: {(interpreter(x[:held_out]).argmax(-1) == y[:held_out]).mean():.4f}")
for text in "die datei wurde nicht gefunden", "le fichier est vide":  # of any length
    print(f"{text}: {LANGUAGES[interpreter(encoded([text])).argmax()]}")
print(report := ef.verify(model, "language.eflow", x[:100]))
sys.exit(not report.passed)
