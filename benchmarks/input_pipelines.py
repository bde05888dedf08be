"""Input pipelines and eager training, beside TensorFlow, in processor time over all threads.

python benchmarks/input_pipelines.py     # where TensorFlow is installed too
"""

import time
from collections.abc import Callable
from types import ModuleType

import numpy as np
import tensorflow

import edgeflow
from edgeflow import Tensor
from edgeflow.data import Dataset

Work = Callable[[], object]

ROUNDS = 3
IMAGES = np.random.default_rng(0).integers(0, 256, (10_000, 28, 28, 1), np.uint8)
LABELS = np.arange(len(IMAGES)) % 10


def one_pass(dataset: Dataset) -> Work:
    return lambda: sum(1 for _ in dataset)


def rows(tf: ModuleType, count: int | None = None) -> Dataset:
    return tf.data.Dataset.from_tensor_slices((IMAGES[:count], LABELS[:count]))


def resize_flip_crop(tf: ModuleType) -> Work:
    def augment(image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        image = tf.image.random_flip_left_right(tf.image.resize(image, (32, 32)))
        return tf.image.random_crop(image, (28, 28, 1)), label

    return one_pass(rows(tf).map(augment).batch(32))


def cast_and_divide(tf: ModuleType) -> Work:
    return one_pass(rows(tf).map(lambda x, y: (tf.cast(x, tf.float32) / 255.0, y)).batch(32))


def augmentation_layers(tf: ModuleType) -> Work:
    layers = tf.keras.layers
    augment = tf.keras.Sequential(
        [layers.RandomFlip("horizontal"), layers.RandomRotation(0.1), layers.RandomZoom(0.1)]
    )
    return one_pass(rows(tf, 3200).batch(32).map(lambda x, y: (augment(x, training=True), y)))


def eager_training(tf: ModuleType) -> Work:
    layers = tf.keras.layers
    model = tf.keras.Sequential([
        layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D(),
        layers.Conv2D(64, 3, activation="relu"), layers.MaxPooling2D(),
        layers.Flatten(), layers.Dense(10),
    ])  # fmt: skip
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    optimizer = tf.keras.optimizers.Adam()
    images, labels = tf.constant(IMAGES[:32] / np.float32(255)), tf.constant(LABELS[:32])

    def steps() -> None:
        for _ in range(10):
            with tf.GradientTape() as tape:
                error = loss(labels, model(images, training=True))
            weights = model.trainable_variables
            optimizer.apply_gradients(zip(tape.gradient(error, weights), weights, strict=True))

    return steps


def processor_seconds(work: Work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    print(f"{'':20} {'TensorFlow':>12} {'edgeflow':>12} {'lead':>6}")
    for case in (resize_flip_crop, cast_and_divide, augmentation_layers, eager_training):
        sides = [case(tensorflow), case(edgeflow)]
        rounds = [list(map(processor_seconds, sides)) for _ in range(ROUNDS)]
        theirs, ours = np.min(rounds, axis=0)
        print(
            f"{case.__name__:20} {theirs * 1e3:9.0f} ms {ours * 1e3:9.0f} ms {theirs / ours:5.2f}x"
        )


if __name__ == "__main__":
    main()
