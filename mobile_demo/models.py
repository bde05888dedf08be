"""Trains the demo's network, and writes it in float and in int8, able to go on learning."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from augmentation import distorted
from pen_strokes import draw_digits

import edgeflow as ef
from edgeflow.demo import CLASS_NAMES, load_digits

_EPOCHS = 12
_BATCH = 50
_DRAWN_DIGITS = 2000
_REHEARSAL_DIGITS = 200
_LEARNING_RATE_ON_DEVICE = 0.1


def _trained(images: Any, digits: Any, random: np.random.Generator) -> tuple[Any, Any]:
    """The body, which gives features, and the head, which makes logits of them."""
    layers = ef.keras.layers
    body = ef.keras.Sequential([
        ef.keras.Input((28, 28, 1)),
        layers.Conv2D(16, 5, strides=2, padding="same", activation="relu", name="conv1"),
        layers.Conv2D(32, 3, activation="relu", name="conv2"),
        layers.MaxPooling2D(name="pool"),
        layers.Conv2D(48, 3, activation="relu", name="conv3"),
        layers.Flatten(name="flatten"),
        layers.Dense(96, activation="relu", name="features"),
    ])  # fmt: skip
    head = layers.Dense(10, name="head")
    model = ef.keras.Sequential([ef.keras.Input((28, 28, 1)), body, layers.Dropout(0.2), head])
    rate = ef.keras.optimizers.schedules.CosineDecay(3e-3, _EPOCHS * len(images) // _BATCH)
    model.compile(
        optimizer=ef.keras.optimizers.Adam(rate),
        loss=ef.keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    for _ in range(_EPOCHS):
        model.fit(distorted(images, random), digits, batch_size=_BATCH, verbose=0)
    return body, head


def _signatures(body: Any, head: Any) -> dict[str, Any]:
    """`train` assigns the head's variables, so they become the state that both signatures share."""
    images = ef.TensorSpec(["batch", 28, 28, 1])

    @ef.function(input_signature=[images])
    def infer(image: Any) -> Any:
        features = body(image)
        return {"scores": ef.nn.softmax(head(features)), "features": features}

    @ef.function(input_signature=[images, ef.TensorSpec(["batch"], ef.int32)])
    def train(image: Any, digit: Any) -> Any:
        features = body(image)
        with ef.GradientTape() as tape:
            loss = ef.reduce_mean(
                ef.nn.sparse_softmax_cross_entropy_with_logits(digit, head(features))
            )
        variables = head.trainable_variables
        for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
            variable.assign_sub(_LEARNING_RATE_ON_DEVICE * gradient)
        return {"loss": loss}

    return {"infer": infer, "train": train}


def write_models(folder: Path) -> None:
    """Writes float.eflow, int8.eflow, and rehearsal.bin: digits 0, 1, ... 9, 0, ... as bytes."""
    ef.random.set_seed(0)
    random = np.random.default_rng(0)
    (written, written_digits), _ = load_digits()
    drawn, drawn_digits = draw_digits(_DRAWN_DIGITS, random)
    images, digits = (
        np.concatenate([written, drawn]),
        np.concatenate([written_digits, drawn_digits]),
    )
    signatures = _signatures(*_trained(images, digits, random))

    chosen = [random.choice(np.flatnonzero(digits == i % 10)) for i in range(_REHEARSAL_DIGITS)]
    rehearsal = images[chosen]
    (folder / "rehearsal.bin").write_bytes(np.rint(rehearsal * 255).astype(np.uint8).tobytes())
    samples = {
        "infer": {"image": distorted(rehearsal, random)},
        "train": {"image": rehearsal, "digit": digits[chosen]},
    }
    common = {"labels": CLASS_NAMES, "self_test": samples}
    ef.convert(signatures, folder / "float.eflow", **common)
    ef.convert(signatures, folder / "int8.eflow", quantize="int8", calibration=samples, **common)
