"""A small model for each layer and option, in code that runs on Keras and on edgeflow alike."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Case:
    """`wire(keras.layers, *inputs)` gives the outputs. A shape's None is a free size."""

    wire: object
    shapes: tuple
    tokens: bool = False
    training: bool = False

    def model(self, keras):
        dtype = "int32" if self.tokens else "float32"
        inputs = [keras.Input(shape, dtype=dtype) for shape in self.shapes]
        return seeded(keras.Model(inputs, self.wire(keras.layers, *inputs)))

    def inputs(self, batch=2, length=5):
        random = np.random.RandomState(1)
        shapes = [(batch, *(size or length for size in shape)) for shape in self.shapes]
        if not self.tokens:
            return [random.standard_normal(shape).astype(np.float32) for shape in shapes]
        arrays = [random.randint(1, 7, shape).astype(np.int32) for shape in shapes]
        for place, array in enumerate(arrays):
            array[0, -2 - place :] = array[-1, 1] = 0
        return arrays


def seeded(model):
    """The model with weights that depend on their shapes and their order alone."""
    random = np.random.RandomState(0)
    for weight in model.weights:
        values = random.standard_normal(tuple(weight.shape)) * 0.5
        values = abs(values) + 0.5 if "variance" in weight.name else values
        weight.assign(values.astype(np.float32))
    return model


def observe(tf, model, inputs, training):
    """The outputs, and the gradients of a fixed mixture of them."""
    with tf.GradientTape() as tape:
        floats = [x for x in inputs if x.dtype == tf.float32]
        tape.watch(floats)
        outputs = tf.nest.flatten(model(inputs, training=training))
        random = np.random.RandomState(2)
        mixtures = [random.standard_normal(tuple(y.shape)).astype(np.float32) for y in outputs]
        loss = sum(tf.reduce_sum(y * x) for y, x in zip(outputs, mixtures, strict=True))
        loss = sum(model.losses, loss)
    gradients = tape.gradient(loss, [*floats, *model.trainable_weights])
    moving = model.non_trainable_weights if training else []
    return [tf.convert_to_tensor(y) for y in (*outputs, *gradients, *moving)]


def one(kind, shape, *args, training=False, **kwargs):
    return Case(lambda L, x: getattr(L, kind)(*args, **kwargs)(x), (shape,), training=training)


def merge(kind, *shapes, **kwargs):
    return Case(lambda L, *xs: getattr(L, kind)(**kwargs)(list(xs)), shapes)


def masked(wire, count=1, training=False):
    """On embedded tokens, of which some are padding."""

    def embedded(L, *tokens):
        return wire(L, *(L.Embedding(7, 4, mask_zero=True)(x) for x in tokens))

    return Case(embedded, ((None,),) * count, tokens=True, training=training)


def passing(layer):
    """Keras 3.16 alone has layers along time drop their mask, unless they are told not to."""
    layer.supports_masking = True
    return layer


def stacked_bidirectional(L, x):
    first = passing(L.Bidirectional(L.LSTM(2, return_sequences=True)))
    return L.Bidirectional(L.GRU(2))(first(x))


def shared_twice(L, a, b):
    dense = L.Dense(3, "tanh")
    return dense(dense(a)) * 2 - dense(b)[:, ::-1]


def encoder_decoder(L, source, target):
    _, *states = L.LSTM(3, return_state=True)(source)
    return L.LSTM(3, return_sequences=True)(target, initial_state=states)


ROW, STEPS, IMAGE, VOLUME = (3,), (None, 3), (None, 6, 2), (3, 4, 4, 2)
ACTIVATIONS = (
    "elu exponential gelu hard_sigmoid hard_silu leaky_relu log_softmax mish relu relu6 selu "
    "sigmoid silu softmax softplus softsign tanh"
)

LAYERS = {
    **{
        f"activation {name}": Case(lambda L, x, name=name: L.Activation(name)(x * 4), ((6,),))
        for name in ACTIVATIONS.split()
    },
    "ReLU": one("ReLU", STEPS, max_value=1.0, negative_slope=0.1, threshold=0.3),
    "LeakyReLU": one("LeakyReLU", STEPS),
    "ELU": one("ELU", STEPS, 0.7),
    "PReLU": one("PReLU", IMAGE, shared_axes=[1, 2]),
    "Softmax": one("Softmax", STEPS, axis=1),
    "Identity": one("Identity", ROW),
    "ActivityRegularization": one("ActivityRegularization", ROW, l1=0.3, l2=0.2),
    "Dense": one("Dense", ROW, 4, "relu"),
    "Dense on steps": one("Dense", STEPS, 2, use_bias=False),
    "Dense with penalties": one(
        "Dense", ROW, 2, kernel_regularizer="l2", bias_regularizer="l1", activity_regularizer="l2"
    ),
    "Conv1D": one("Conv1D", STEPS, 2, 3, strides=2, padding="same"),
    "Conv1D causal": one("Conv1D", STEPS, 2, 2, padding="causal", dilation_rate=2),
    "Conv2D": one("Conv2D", IMAGE, 3, 3, activation="relu"),
    "Conv2D strided": one("Conv2D", IMAGE, 3, (2, 3), strides=2, padding="same"),
    "Conv2D dilated": one("Conv2D", IMAGE, 2, 2, dilation_rate=2, padding="same"),
    "Conv2D grouped": one("Conv2D", (None, 4, 4), 6, 2, groups=2),
    "Conv3D": one("Conv3D", VOLUME, 2, 2),
    "DepthwiseConv1D": one("DepthwiseConv1D", STEPS, 2, padding="same"),
    "DepthwiseConv2D": one("DepthwiseConv2D", IMAGE, 3, strides=2, padding="same"),
    "DepthwiseConv2D multiplied": one("DepthwiseConv2D", IMAGE, 3, depth_multiplier=2),
    "SeparableConv1D": one("SeparableConv1D", STEPS, 2, 3),
    "SeparableConv2D": one("SeparableConv2D", IMAGE, 3, 3, strides=2, depth_multiplier=2),
    "Conv1DTranspose": one("Conv1DTranspose", STEPS, 2, 3, strides=2),
    "Conv2DTranspose": one("Conv2DTranspose", (None, 2, 2), 2, 3, strides=2, padding="same"),
    "Conv2DTranspose even": one("Conv2DTranspose", (2, 2, 2), 1, 4, strides=2, padding="same"),
    "Conv2DTranspose sparse": one("Conv2DTranspose", (2, 2, 2), 1, 2, strides=3),
    "Conv2DTranspose padded": one("Conv2DTranspose", (2, 2, 2), 1, 3, strides=2, output_padding=1),
    "Conv3DTranspose": one("Conv3DTranspose", (2, 2, 2, 1), 1, 2, strides=2),
    "MaxPooling1D": one("MaxPooling1D", STEPS, 3, 2, "same"),
    "MaxPooling2D": one("MaxPooling2D", IMAGE),
    "MaxPooling2D overlapping": one("MaxPooling2D", IMAGE, 3, 2, "same"),
    "MaxPooling3D": one("MaxPooling3D", VOLUME),
    "AveragePooling1D": one("AveragePooling1D", STEPS, 2),
    "AveragePooling2D": one("AveragePooling2D", IMAGE, 3, 2, "same"),
    "AveragePooling3D": one("AveragePooling3D", VOLUME, 2),
    "GlobalMaxPooling1D": one("GlobalMaxPooling1D", STEPS),
    "GlobalMaxPooling2D": one("GlobalMaxPooling2D", IMAGE, keepdims=True),
    "GlobalMaxPooling3D": one("GlobalMaxPooling3D", VOLUME),
    "GlobalAveragePooling1D": one("GlobalAveragePooling1D", STEPS),
    "GlobalAveragePooling2D": one("GlobalAveragePooling2D", IMAGE, data_format="channels_first"),
    "GlobalAveragePooling3D": one("GlobalAveragePooling3D", VOLUME),
    "ZeroPadding1D": one("ZeroPadding1D", STEPS, (1, 2)),
    "ZeroPadding2D": one("ZeroPadding2D", (None, 2, 1), ((0, 1), (2, 1))),
    "ZeroPadding3D": one("ZeroPadding3D", (1, 2, 1, 1), 1),
    "Cropping1D": one("Cropping1D", STEPS, (1, 2)),
    "Cropping2D": one("Cropping2D", IMAGE, (1, 2)),
    "Cropping3D": one("Cropping3D", VOLUME),
    "UpSampling1D": one("UpSampling1D", STEPS, 3),
    "UpSampling2D": one("UpSampling2D", (None, 2, 2), (2, 3)),
    "UpSampling2D bilinear": one("UpSampling2D", (None, 3, 1), interpolation="bilinear"),
    "UpSampling2D bicubic": one("UpSampling2D", (3, 3, 1), interpolation="bicubic"),
    "UpSampling3D": one("UpSampling3D", (1, 2, 2, 1)),
    "Flatten": one("Flatten", STEPS),
    "Reshape": one("Reshape", IMAGE, (-1, 4)),
    "Permute": one("Permute", STEPS, (2, 1)),
    "RepeatVector": one("RepeatVector", ROW, 2),
    **{
        kind: merge(kind, STEPS, STEPS)
        for kind in ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum")
    },
    "Add across ranks": merge("Add", STEPS, ROW),
    "Concatenate": merge("Concatenate", STEPS, STEPS, axis=1),
    "Dot": merge("Dot", STEPS, (2, 3), axes=2),
    "Dot as a cosine": merge("Dot", ROW, ROW, axes=1, normalize=True),
    "BatchNormalization": one("BatchNormalization", STEPS),
    "BatchNormalization training": one("BatchNormalization", IMAGE, momentum=0.8, training=True),
    "BatchNormalization of axis 1": one(
        "BatchNormalization", (3, None), axis=1, scale=False, training=True
    ),
    "BatchNormalization frozen": one("BatchNormalization", ROW, trainable=False, training=True),
    "LayerNormalization": one("LayerNormalization", STEPS),
    "LayerNormalization of two axes": one("LayerNormalization", (3, 2, 4), axis=[1, 3]),
    "GroupNormalization": one("GroupNormalization", (None, 2, 4), 2),
    "GroupNormalization by channel": one("GroupNormalization", STEPS, -1, center=False),
    "RMSNormalization": one("RMSNormalization", STEPS),
    "UnitNormalization": one("UnitNormalization", STEPS),
    "Normalization": one("Normalization", STEPS, mean=[1.0, 2, 3], variance=[4.0, 1, 2]),
    "Rescaling": one("Rescaling", STEPS, 0.5, -1.0),
    "Resizing": one("Resizing", IMAGE, 3, 8),
    "CenterCrop": one("CenterCrop", (5, 6, 1), 2, 3),
    "CenterCrop of a smaller image": one("CenterCrop", (3, 6, 1), 4, 4),
    **{kind: one(kind, STEPS, 0.5) for kind in ("Dropout", "GaussianNoise", "GaussianDropout")},
    "SpatialDropout1D": one("SpatialDropout1D", STEPS, 0.5),
    "SpatialDropout2D": one("SpatialDropout2D", (None, 2, 2), 0.5),
    "RandomFlip": one("RandomFlip", (2, 2, 3)),
    **{
        kind: one(kind, (2, 2, 3), 0.2)
        for kind in ("RandomRotation", "RandomZoom", "RandomContrast", "RandomBrightness")
    },
    "RandomTranslation": one("RandomTranslation", (2, 2, 3), 0.2, 0.1),
    "Embedding": Case(lambda L, x: L.Embedding(7, 3)(x), ((None,),), tokens=True),
    "SimpleRNN": one("SimpleRNN", STEPS, 2, return_sequences=True),
    "LSTM": one("LSTM", STEPS, 2),
    "LSTM backwards": one(
        "LSTM", STEPS, 2, go_backwards=True, return_sequences=True, return_state=True
    ),
    "LSTM with other activations": one(
        "LSTM", STEPS, 2, "relu", recurrent_activation="hard_sigmoid", use_bias=False
    ),
    "LSTM from given states": Case(encoder_decoder, (STEPS, STEPS)),
    "ConvLSTM1D": one("ConvLSTM1D", (None, 5, 2), 2, 2, dilation_rate=2, use_bias=False),
    "ConvLSTM2D": one("ConvLSTM2D", (None, 4, 3, 2), 2, (3, 2), 2, "same", return_sequences=True),
    "ConvLSTM2D backwards": one(
        "ConvLSTM2D", (None, 3, 3, 1), 2, 2, go_backwards=True, return_state=True
    ),
    "ConvLSTM3D": one("ConvLSTM3D", (None, 2, 3, 2, 1), 1, 2, activation="relu"),
    "Activation sparsemax": one("Activation", STEPS, "sparsemax"),
    "GRU": one("GRU", STEPS, 2, return_sequences=True, return_state=True),
    "GRU resetting before": one("GRU", STEPS, 2, reset_after=False),
    "RNN of stacked cells": Case(
        lambda L, x: L.RNN([L.LSTMCell(2), L.GRUCell(3), L.SimpleRNNCell(2)])(x), (STEPS,)
    ),
    "Bidirectional": Case(lambda L, x: L.Bidirectional(L.LSTM(2, return_state=True))(x), (STEPS,)),
    "Bidirectional summed": Case(
        lambda L, x: L.Bidirectional(L.GRU(2, return_sequences=True), "sum")(x), (STEPS,)
    ),
    "TimeDistributed": Case(lambda L, x: L.TimeDistributed(L.Conv1D(2, 3))(x), (IMAGE,)),
    "MultiHeadAttention": Case(lambda L, x: L.MultiHeadAttention(2, 2)(x, x), (STEPS,)),
    "MultiHeadAttention causal": Case(
        lambda L, x: L.MultiHeadAttention(2, 2)(x, x, use_causal_mask=True), (STEPS,)
    ),
    "MultiHeadAttention across": Case(
        lambda L, q, v, k: L.MultiHeadAttention(2, 2, 3, output_shape=2)(
            q, v, k, return_attention_scores=True
        ),
        (STEPS, (4, 2), (4, 3)),
    ),
    "MultiHeadAttention on images": Case(
        lambda L, x: L.MultiHeadAttention(1, 2, use_bias=False)(x, x), ((2, 3, 2),)
    ),
    "Attention": merge("Attention", STEPS, (4, 3), use_scale=True),
    "AdditiveAttention": merge("AdditiveAttention", STEPS, (4, 3)),
    "a shared layer and operators": Case(shared_twice, (ROW, ROW)),
    "Masking": Case(lambda L, x: L.GRU(2)(L.Masking()(L.ReLU()(x))), ((None, 1),)),
    "masked SimpleRNN": masked(lambda L, x: L.SimpleRNN(2, return_sequences=True)(x)),
    "masked LSTM": masked(lambda L, x: L.LSTM(2, return_state=True)(L.Dropout(0.1)(x))),
    "masked GRU backwards": masked(
        lambda L, x: L.GRU(2, go_backwards=True, return_sequences=True)(x)
    ),
    "masked Bidirectional": masked(stacked_bidirectional),
    "masked pooling": masked(lambda L, x: L.GlobalAveragePooling1D()(L.Dense(2)(x))),
    "masked BatchNormalization": masked(lambda L, x: L.BatchNormalization()(x), training=True),
    "masked TimeDistributed": masked(
        lambda L, x: L.GRU(2)(passing(L.TimeDistributed(L.Dense(2)))(x))
    ),
    "masked Concatenate": masked(lambda L, a, b: L.GRU(2)(L.Concatenate(1)([a, b])), 2),
    "masked Add": masked(lambda L, a, b: L.GRU(2)(L.Add()([a, b])), 2),
    "masked Multiply": masked(lambda L, a, b: L.Multiply()([a, b]), 2),
    "masked MultiHeadAttention": masked(
        lambda L, a, b: L.GlobalAveragePooling1D()(L.MultiHeadAttention(2, 2)(a, b)), 2
    ),
    "masked self-attention": masked(lambda L, x: L.MultiHeadAttention(2, 2)(x, x)),
    "masked Attention": masked(lambda L, a, b: L.Attention()([a, b]), 2),
}
