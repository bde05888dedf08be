"""From a folder of text files to an int8 Pipeline, which takes a string and gives its class.

    python examples/text_folders.py [FOLDER]

FOLDER holds a folder of .txt files for each class. Without it, messages in six languages are used.
"""

import sys
import warnings
from pathlib import Path

from catalogues import translations

import edgeflow as ef
from edgeflow.keras import layers


def write_messages(folder: Path, count: int) -> Path:
    for language in "de", "es", "fr", "it", "pl", "sv":
        (folder / language).mkdir(parents=True, exist_ok=True)
        messages = [text for _, text in translations(language) if len(text.split()) > 3]
        for number, text in enumerate(messages[:count]):
            (folder / language / f"{number}.txt").write_text(text, encoding="utf-8")
    return folder


given = [Path(argument) for argument in sys.argv[1:] if argument != "--small"]
folder = (
    given[0] if given else write_messages(Path("messages"), 150 if "--small" in sys.argv else 2000)
)
ef.keras.utils.set_random_seed(0)
train, test = ef.keras.utils.text_dataset_from_directory(
    folder, validation_split=0.2, subset="both", seed=0
)
classes = train.class_names

vectorizer = layers.TextVectorization(max_tokens=10_000, output_sequence_length=64)
vectorizer.adapt(train.map(lambda text, label: text))
model = ef.keras.Sequential(
    [
        ef.keras.Input((), dtype="string"),
        vectorizer,
        layers.Embedding(vectorizer.vocabulary_size(), 32, mask_zero=True),
        layers.GlobalAveragePooling1D(),
        layers.Dense(len(classes), activation="softmax"),
    ]
)
model.compile(
    ef.keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"]
)
model.fit(train.cache(), epochs=5)

warnings.filterwarnings("ignore", "the text is too long")  # the layer cuts such texts too
calibration = [text.numpy().decode() for text, _ in train.unbatch().take(200)]
ef.convert(
    model,
    "text.eflow",
    task="text-classification",
    labels=classes,
    quantize="int8",
    calibration=calibration,
)

pipeline = ef.Pipeline("text.eflow")
held_out = [(text.numpy().decode(), classes[int(label)]) for text, label in test.unbatch()]
right = sum(pipeline(text)[0][0] == label for text, label in held_out)
print(f"test accuracy: {right / len(held_out):.4f}")
print(report := ef.verify(model, "text.eflow", [text for text, _ in held_out[:200]]))
sys.exit(not report.passed)
