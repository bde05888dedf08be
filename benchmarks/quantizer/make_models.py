"""Writes the three small float models that recipes.py quantizes.

It needs tensorflow and ai-edge-litert: python benchmarks/quantizer/make_models.py FOLDER
"""

import sys
from pathlib import Path

import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

import keras

layers = keras.layers
WIDTH = 64  # the quantizer's largest stock block has 64 weights
VOCABULARY, TOKENS = 48, 6


def cnn() -> keras.Model:
    image = keras.Input((12, 12, 3), batch_size=1)
    x = layers.Conv2D(8, 3, padding="same", activation="relu")(image)
    x = layers.MaxPooling2D()(x)
    x = x + layers.DepthwiseConv2D(3, padding="same", activation="relu6")(x)
    x = layers.Conv2DTranspose(4, 2, strides=2, activation="hard_swish")(x)
    x = layers.AveragePooling2D(3)(x)
    return keras.Model(image, layers.Dense(10)(layers.Flatten()(x)))


def transformer() -> keras.Model:
    tokens = keras.Input((TOKENS,), batch_size=1, dtype="int32")
    table = keras.random.normal((VOCABULARY, WIDTH))
    x = layers.Lambda(lambda ids: tf.gather(table, ids[0])[None], (TOKENS, WIDTH))(tokens)
    normed = layers.LayerNormalization()(x)
    x = x + layers.MultiHeadAttention(2, WIDTH // 2)(normed, normed)
    hidden = layers.Dense(WIDTH, activation="gelu")(layers.LayerNormalization()(x))
    return keras.Model(tokens, layers.Dense(16)(x + layers.Dense(WIDTH)(hidden)))


def recurrent() -> keras.Model:
    steps = keras.Input((3, WIDTH), batch_size=1)
    x = layers.LSTM(WIDTH, unroll=True)(steps)
    return keras.Model(steps, layers.Dense(10)(layers.Dense(WIDTH, activation="tanh")(x)))


def with_embedding_lookups(content: bytes) -> bytes:
    """The recipes for embeddings look for the operator that PyTorch's exporter writes."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    for operator in model.subgraphs[0].operators:
        code = model.operatorCodes[operator.opcodeIndex]
        if code.builtinCode == schema.BuiltinOperator.GATHER:  # there is at most one
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.EMBEDDING_LOOKUP
            operator.inputs = list(reversed(operator.inputs))
            operator.builtinOptionsType, operator.builtinOptions = 0, None
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    for make in cnn, transformer, recurrent:
        model = make()
        for weight in model.weights:  # biases and gains start at 0 and 1, which would fold away
            weight.assign_add(keras.random.normal(weight.shape, stddev=0.05))
        content = tf.lite.TFLiteConverter.from_keras_model(model).convert()
        (folder / f"{make.__name__}.tflite").write_bytes(with_embedding_lookups(content))
