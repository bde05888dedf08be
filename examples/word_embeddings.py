"""Word embeddings: skip-gram with negative sampling (Mikolov et al., 2013), on real text."""

import sys

import numpy as np
from catalogues import translations, vocabulary, words

import edgeflow as ef
from edgeflow.keras import layers

WIDTH, WINDOW, NEGATIVES = 48, 3, 4
count, size, epochs = (6000, 300, 3) if "--small" in sys.argv else (None, 2000, 8)
ef.keras.utils.set_random_seed(0)
sentences = [words(english) for english, _ in translations("fr")[:count]]
numbers = vocabulary(sentences, size)


def examples(sentences: list[list[str]]) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Each word with a true neighbour, in place 0, and with words drawn at random."""
    rows = [[numbers[word] for word in sentence if word in numbers] for sentence in sentences]
    pairs = [
        pair for row in rows for d in range(WINDOW) for pair in zip(row, row[d + 1 :], strict=False)
    ]
    centres, neighbours = np.array(pairs + [pair[::-1] for pair in pairs], np.int32).T
    candidates = np.column_stack(
        [neighbours, np.random.choice(neighbours, (len(centres), NEGATIVES))]
    )
    return (centres, candidates), np.zeros(len(centres), np.int32)


word = ef.keras.Input((), dtype="int32", name="word")
candidates = ef.keras.Input((1 + NEGATIVES,), dtype="int32", name="candidates")
vector = layers.Embedding(size, WIDTH, name="vector")(word)
scores = layers.Dot(axes=-1)([layers.Embedding(size, WIDTH)(candidates), vector])
model = ef.keras.Model([word, candidates], scores)
loss = ef.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(ef.keras.optimizers.Adam(5e-3), loss, metrics=["accuracy"])
held_out = len(sentences) // 10
for epoch in range(epochs):  # each with random words of its own
    model.fit(*examples(sentences[held_out:]), 1024, epoch + 1, initial_epoch=epoch)
_, accuracy = model.evaluate(*examples(sentences[:held_out]), batch_size=1024, verbose=0)
print(f"test accuracy: {accuracy:.4f} (the true neighbour among {1 + NEGATIVES} words)")

embedder = ef.keras.Model(word, layers.UnitNormalization(name="direction")(vector))
ef.convert(embedder, "words.eflow")
known, everything = np.array(list(numbers)), np.arange(len(numbers), dtype=np.int32)
directions = ef.Interpreter("words.eflow")(everything)
for query in "cannot", "directory", "remove":
    print(f"near {query}:", *known[np.argsort(-directions @ directions[numbers[query]])[1:6]])
print(report := ef.verify(embedder, "words.eflow", everything))
sys.exit(not report.passed)
