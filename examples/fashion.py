"""Image recognition on Fashion-MNIST (Xiao et al., 2017), from Debian's dataset-fashion-mnist."""

import gzip
import sys
from pathlib import Path

import numpy as np

import edgeflow as ef
from edgeflow.keras import layers

FOLDER = Path("/usr/share/datasets/fashion-mnist")
CLASSES = [
    "top",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
]
BATCH = 64


def load(part: str, count: int | None) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FOLDER / name).read_bytes()), np.uint8, offset=header)

    images = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1)
    return images[:count], read(f"{part}-labels-idx1-ubyte.gz", 8)[:count]


count, epochs = (2000, 1) if "--small" in sys.argv else (None, 6)
ef.keras.utils.set_random_seed(0)
(x, y), (x_test, y_test) = load("train", count), load("t10k", count)

model = ef.keras.Sequential(
    [
        ef.keras.Input((28, 28, 1), dtype="uint8", name="image"),
        layers.Rescaling(1 / 255),
        layers.Conv2D(16, 3, padding="same", activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(32, 3, padding="same", activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(192, activation="relu"),
        layers.Dropout(0.25),
        layers.Dense(10, activation="softmax", name="scores"),
    ]
)
rate = ef.keras.optimizers.schedules.CosineDecay(3e-3, epochs * len(x) // BATCH)
model.compile(
    ef.keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["accuracy"]
)
model.fit(x, y, batch_size=BATCH, epochs=epochs)

ef.convert(model, "fashion.eflow", labels=CLASSES)
interpreter = ef.Interpreter("fashion.eflow")
guesses = np.concatenate([interpreter(part).argmax(-1) for part in np.array_split(x_test, 100)])
print(f"test accuracy: {(guesses == y_test).mean():.4f}")
print(report := ef.verify(model, "fashion.eflow", x_test[:200]))
sys.exit(not report.passed)
