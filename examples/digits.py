"""Handwritten digits: train a small CNN, convert it, and verify the file."""

import sys

import edgeflow as ef
from edgeflow.demo import load_digits  # 5,000 MNIST digits (LeCun, Cortes and Burges; CC BY-SA 3.0)
from edgeflow.keras import layers

small = "--small" in sys.argv
ef.keras.utils.set_random_seed(0)
(x, y), (x_test, y_test) = load_digits()

model = ef.keras.Sequential(
    [
        ef.keras.Input((28, 28, 1), name="image"),
        layers.Conv2D(16, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(32, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dropout(0.3),
        layers.Dense(10, activation="softmax", name="scores"),
    ]
)
model.compile(
    ef.keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"]
)
model.fit(x, y, epochs=1 if small else 10)

ef.convert(model, "digits.eflow")
guesses = ef.Interpreter("digits.eflow")(x_test).argmax(-1)
print(f"test accuracy: {(guesses == y_test).mean():.4f}")
print(report := ef.verify(model, "digits.eflow", x_test[:200]))
sys.exit(not report.passed)
