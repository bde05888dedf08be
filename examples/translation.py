"""English to French with attention (Luong et al., 2015), exported as `encode` and `decode`."""

import sys
from collections.abc import Iterable

import numpy as np
from catalogues import translations, vocabulary, words

import edgeflow as ef
from edgeflow.keras import layers

START, END = 2, 3
longest, size, width, epochs = (3, 600, 32, 12) if "--small" in sys.argv else (8, 2000, 128, 15)
ef.keras.utils.set_random_seed(0)
pairs = {tuple(words(english)): words(french) for english, french in translations("fr")}
pairs = [pair for pair in pairs.items() if all(0 < len(side) <= longest for side in pair)]
english, french = (vocabulary(side, size, ("", "?", "<", ">")) for side in zip(*pairs, strict=True))


def encoded(sentences: Iterable[Iterable[str]], numbers: dict[str, int]) -> np.ndarray:
    rows = [[START, *(numbers.get(word, 1) for word in each), END] for each in sentences]
    return ef.keras.utils.pad_sequences(rows, padding="post")


class Translator(ef.keras.Model):
    def __init__(self) -> None:
        super().__init__()
        self.source_words, self.target_words = (layers.Embedding(size, width) for _ in range(2))
        self.reader = layers.Bidirectional(layers.GRU(width, return_sequences=True), "sum")
        self.writer = layers.GRU(width, return_sequences=True, return_state=True)
        self.attention, self.dropout = layers.Attention(), layers.Dropout(0.3)
        self.mix, self.scores = layers.Dense(width), layers.Dense(size)

    def encode(self, source: ef.Tensor) -> dict[str, ef.Tensor]:
        memory = self.reader(self.dropout(self.source_words(source)), mask=source != 0)
        return {"memory": memory, "mask": source != 0, "state": memory[:, 0]}

    def decode(
        self, previous: ef.Tensor, memory: ef.Tensor, mask: ef.Tensor, state: ef.Tensor
    ) -> dict[str, ef.Tensor]:
        query, state = self.writer(self.dropout(self.target_words(previous)), initial_state=state)
        context = self.attention([query, memory], mask=[None, mask])
        mixed = self.dropout(self.mix(ef.concat([query, context], -1)))
        return {"scores": self.scores(mixed), "state": state}

    def call(self, inputs: tuple[ef.Tensor, ef.Tensor]) -> ef.Tensor:
        return self.decode(inputs[1], **self.encode(inputs[0]))["scores"]


source, target = map(encoded, zip(*pairs, strict=True), (english, french))
held_out, model = len(pairs) // 20, Translator()
rate = ef.keras.optimizers.schedules.CosineDecay(8e-3, epochs * len(pairs) // 64)
loss = ef.keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=0)
model.compile(ef.keras.optimizers.Adam(rate, global_clipnorm=1.0), loss)
model.fit((source[held_out:], target[held_out:, :-1]), target[held_out:, 1:], 64, epochs)

tokens, state = ef.TensorSpec(["batch", "length"], ef.int32), ef.TensorSpec(["batch", width])
memory, mask = ef.TensorSpec([*tokens.shape, width]), ef.TensorSpec(tokens.shape, ef.bool)
signatures = {
    "encode": ef.function(model.encode, [tokens]),
    "decode": ef.function(
        model.decode, [ef.TensorSpec(["batch", 1], ef.int32), memory, mask, state]
    ),
}
ef.convert(signatures, "translator.eflow")

interpreter, written = ef.Interpreter("translator.eflow"), [target[:held_out, :1]]
carried = interpreter.run({"source": source[:held_out]}, "encode")
for _ in range(longest + 1):
    step = interpreter.run({"previous": written[-1], **carried}, "decode")
    carried["state"] = step["state"]
    written.append(END + step["scores"][..., END:].argmax(-1))  # never the unknown word
known = np.array(list(french))
results = [list(known[row[1 : [*row, END].index(END)]]) for row in np.hstack(written)]
for (given, wanted), result in zip(pairs[:5], results, strict=False):
    print(*given, "->", *result, "| in the catalogue:", *wanted)
tested = list(zip(results, (wanted for _, wanted in pairs), strict=False))
shared = sum(len({*a} & {*b}) for a, b in tested) / sum(len({*a}) + len({*b}) for a, b in tested)
print(f"test F1 of words: {2 * shared:.4f}; exact: {np.mean([a == b for a, b in tested]):.4f}")

samples = {"encode": {"source": source[:held_out]}, "decode": {"previous": written[1], **carried}}
reports = [ef.verify(signatures, "translator.eflow", x, signature=s) for s, x in samples.items()]
print(*reports, sep="\n")
sys.exit(not all(report.passed for report in reports))
