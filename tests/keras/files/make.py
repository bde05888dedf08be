"""Saves small models as people save them, each with an input `x` and Keras's output `y`.

Run it in an environment that has TensorFlow 2.22, Keras 3.16 and tf_keras 2.22. The files cnn, lstm
and attention are from the same versions, and hold the layers that their names say.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras

FOLDER = Path(__file__).parent
random = np.random.RandomState(0)
IMAGES = random.uniform(0, 255, (3, 9, 9, 3)).astype(np.float32)
TOKENS = np.array([[1, 2, 3, 0, 0], [4, 0, 1, 2, 0], [2, 2, 4, 3, 1]], np.int32)


def transfer(keras):
    """A frozen base of an inverted residual with squeeze and excitation, under a new head."""
    layers = keras.layers
    image = keras.Input((9, 9, 3))
    x = layers.Conv2D(4, 3, 2, use_bias=False)(layers.ZeroPadding2D(((0, 1), (0, 1)))(image))
    stem = layers.ReLU(6.0)(layers.BatchNormalization()(x))
    x = layers.DepthwiseConv2D(3, padding="same", activation="swish")(stem)
    squeezed = layers.GlobalAveragePooling2D(keepdims=True)(x)
    gate = layers.Conv2D(4, 1, activation="hard_sigmoid")(squeezed)
    base = keras.Model(image, stem + x * (1.0 - gate), name="base")
    base.trainable = False
    augment = keras.Sequential([layers.RandomFlip("horizontal"), layers.RandomRotation(0.2)])
    photo = keras.Input((9, 9, 3), name="photo")
    x = base(augment(photo)[..., ::-1] / 127.5 - 1.0, training=False)
    model = keras.Model(photo, layers.Dense(2)(layers.Dropout(0.2)(layers.Flatten()(x))))
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(True), metrics=["accuracy"])
    return model


def text(keras):
    """Versions of Keras differ in which masks the later layers get."""
    layers = keras.layers
    tokens = keras.Input((None,), dtype="int32")
    words, mirrored = (layers.Embedding(5, 4, mask_zero=True)(x) for x in (tokens, tokens[:, ::-1]))
    x = layers.Multiply()([words, mirrored])
    x = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x)
    return keras.Model(tokens, layers.GRU(2)(layers.MultiHeadAttention(1, 2)(x, words)))


def save(name, model, x, *endings):
    for weight in model.weights:
        weight.assign_add(random.uniform(0, 0.3, tuple(weight.shape)).astype(np.float32))
    for ending in endings:
        model.save(FOLDER / f"{name}.{ending}")
    np.savez(FOLDER / f"{name}.npz", x=x, y=model(x, training=False).numpy())


def save_in_training():
    """`after` is the output once Keras has trained on for three more steps."""
    keras, x = tf.keras, IMAGES[:, 0, 0] / 255
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3, "softmax")])
    rate = keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
    model.compile(keras.optimizers.AdamW(rate), "sparse_categorical_crossentropy", metrics=["acc"])
    model.fit(x, np.arange(3), epochs=2, verbose=0)
    model.save(FOLDER / "training.keras")
    model.save_weights(FOLDER / "training.weights.h5")
    y = model(x).numpy()
    model.fit(x, np.arange(3), epochs=3, verbose=0)
    np.savez(FOLDER / "training.npz", x=x, y=y, after=model(x).numpy())


def save_with_code():
    keras = tf.keras
    marker = keras.layers.Lambda(lambda x: (open("ran", "w").close(), x)[1], (3,), name="marker")
    model = keras.Sequential(
        [keras.Input((3,)), marker, keras.layers.AlphaDropout(0.1, name="odd")]
    )
    for ending in "keras", "h5":
        model.save(FOLDER / f"lambda.{ending}")


if __name__ == "__main__":
    tf.keras.utils.set_random_seed(0)
    for keras, suffix, endings in (tf.keras, "", ["keras", "h5"]), (tf_keras, "_keras_2", ["h5"]):
        save(f"transfer{suffix}", transfer(keras), IMAGES, *endings)
        save(f"text{suffix}", text(keras), TOKENS, endings[0])
    save_in_training()
    save_with_code()
