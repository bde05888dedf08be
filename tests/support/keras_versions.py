"""Small models whose stored form or meaning depends on the version of Keras that saves them.

Each is a function of the `keras` module and of the model's one input.
"""

import numpy as np

TOKENS = np.array([[1, 2, 3, 0, 0], [4, 0, 1, 2, 0], [2, 2, 4, 3, 1]], np.int32)
STEPS = np.random.RandomState(0).standard_normal((3, 5, 4)).astype(np.float32)
PADDED_STEPS = STEPS * (TOKENS != 0)[..., None]
SENTENCES = np.stack([TOKENS, TOKENS[::-1], TOKENS * [[1], [1], [0]]]).astype(np.int32)
IMAGES = np.random.RandomState(0).standard_normal((2, 4, 9, 2)).astype(np.float32)


def words(keras, tokens):
    return keras.layers.Embedding(5, 4, mask_zero=True)(tokens)


def masks_through_layers(keras, steps):
    """Whether a layer passes the mask on shows in the mean over the steps."""
    layers = keras.layers
    between = [
        layers.Normalization(mean=[0.5] * 4, variance=[2.0] * 4),
        layers.Rescaling(2.0, 1.0),
        layers.Identity(),
        layers.Reshape((5, 4)),
        layers.Permute((1, 2)),
        layers.Cropping1D(0),
        layers.ZeroPadding1D(0),
        layers.UpSampling1D(1),
        layers.MaxPooling1D(1),
        layers.Conv1D(2, 1),
        layers.Dense(2),
        layers.Dropout(0.5),
        layers.SpatialDropout1D(0.5),
        layers.GaussianNoise(0.5),
        layers.ActivityRegularization(0.1),
        layers.Activation("linear"),
        layers.PReLU(),
        layers.BatchNormalization(),
        layers.LayerNormalization(),
        layers.UnitNormalization(),
        layers.TimeDistributed(layers.Dense(2)),
        layers.SimpleRNN(2, return_sequences=True),
        layers.Bidirectional(layers.SimpleRNN(1, return_sequences=True)),
        keras.Sequential([layers.Dense(2)]),
    ]
    masked = layers.Masking()(steps)
    return [layers.GlobalAveragePooling1D()(layer(masked)) for layer in between]


def merged_masks(keras, tokens):
    layers = keras.layers
    forwards, backwards = words(keras, tokens), words(keras, tokens[:, ::-1])
    unmasked = layers.Embedding(5, 4)(tokens)
    return [
        layers.GlobalAveragePooling1D()(merge()([forwards, other]))
        for merge in (layers.Add, layers.Multiply, layers.Maximum, layers.Concatenate)
        for other in (backwards, unmasked)
    ]


def masked_attention(keras, tokens):
    """A padded query may look nowhere. Versions differ in what it then gets."""
    layers, x = keras.layers, words(keras, tokens)
    return [
        layers.MultiHeadAttention(2, 3)(x, x),
        layers.MultiHeadAttention(2, 3, dropout=0.1)(x, x),
        layers.MultiHeadAttention(2, 3, dropout=0.1)(x, x, use_causal_mask=True),
        *layers.MultiHeadAttention(2, 3)(x, x, return_attention_scores=True),
        *(
            attention()([x, words(keras, tokens[:, ::-1])], use_causal_mask=True)
            for attention in (layers.Attention, layers.AdditiveAttention)
        ),
    ]


def encoder_block(keras, tokens):
    """From Keras 3.8 on, attention takes the mask off `x` before the sum sees it."""
    layers, x = keras.layers, words(keras, tokens)
    for _ in range(2):
        x = layers.LayerNormalization()(layers.Add()([x, layers.MultiHeadAttention(2, 3)(x, x)]))
    return layers.GlobalAveragePooling1D()(x)


def mask_after_attention(keras, tokens):
    layers, x = keras.layers, words(keras, tokens)
    attended = layers.Attention()([x, x]), layers.MultiHeadAttention(1, 2)(x, x)
    return [layers.GlobalAveragePooling1D()(layers.Dense(2)(y)) for y in attended]


def masked_softmax(keras, steps):
    allowed = keras.layers.Cropping1D(0)(steps) > 0.5
    return keras.layers.Softmax()(steps, mask=allowed)


def initial_states(keras, tokens):
    layers, x = keras.layers, words(keras, tokens)
    _, *states = layers.Bidirectional(layers.GRU(2, return_state=True))(
        layers.Embedding(5, 4)(tokens)
    )
    return [
        layers.Bidirectional(layers.GRU(2), merge_mode="sum")(x, initial_state=states),
        layers.LSTM(2)(x, initial_state=states),
        layers.GRU(2)(x, states[0]),
    ]


def masks_within_steps(keras, sentences):
    layers = keras.layers
    embedded_by_step = layers.TimeDistributed(layers.Embedding(5, 4, mask_zero=True))(sentences)
    return [
        layers.TimeDistributed(layers.GRU(2))(x)
        for x in (words(keras, sentences), embedded_by_step)
    ]


def stored_training(keras, steps):
    """Batch normalization shows whether it is told to train, and draws no random numbers."""
    layers = keras.layers
    before = layers.BatchNormalization()(steps)
    told = layers.BatchNormalization()(before, training=True)
    nested = keras.Sequential([layers.BatchNormalization()])(told * 3.0, training=True)
    return [before, told, nested, layers.BatchNormalization()(nested, training=False)]


def training_of_the_next_layer(keras, steps):
    told = keras.layers.BatchNormalization()(steps, training=True)
    return keras.layers.BatchNormalization()(told * 3.0)


def small_crop(keras, images):
    return [keras.layers.CenterCrop(*size)(images) for size in ((5, 6), (3, 12), (3, 4))]


def operations(keras, x):
    """Keras 3 stores each argument of an operation, also those left at their defaults."""
    ops = keras.ops
    whole = ops.cast(x * 3.0, "int32")
    unary = (
        "abs negative sign square exp sin cos floor relu relu6 sigmoid silu selu "
        "softplus tanh elu gelu leaky_relu softmax log_softmax zeros_like ones_like transpose"
    )
    binary = "add subtract multiply divide maximum minimum equal not_equal less greater_equal"
    return [
        *(getattr(ops, name)(x) for name in unary.split()),
        *(getattr(ops, name)(whole, ops.exp(x)) for name in binary.split()),
        *(getattr(ops, name)(y, 1) for name in ("sum", "mean", "max", "min") for y in (x, whole)),
        *(ops.sum(x > 0, -1), ops.mean(x > 0, -1), ops.any(x > 1, -1), ops.all(x > -1, -1)),
        *(ops.sqrt(ops.abs(whole)), ops.exp(whole), ops.divide(whole, 2), ops.power(x, 2)),
        *(ops.cumsum(x, 1), ops.cumsum(x), ops.cumsum(whole, 1, "float32"), ops.cumsum(x > 0, 2)),
        *(ops.argmax(x, 1), ops.argmin(x), ops.clip(x, -0.5, 0.5)),
        *(ops.where(x > 0, x, 0.0), ops.where(x > 0, whole, x), ops.zeros_like(x, "int32")),
        *(ops.reshape(x, (-1, 10, 2)), ops.expand_dims(x, -1), ops.squeeze(x[:, :1], 1)),
        *(ops.concatenate([x, x], 1), ops.concatenate([whole, x], -1), ops.stack([x, x], -1)),
        *(ops.tile(x, [1, 2, 1]), ops.tile(x, [2]), ops.repeat(x, 2, 1), ops.take(x, -1, 1)),
        *ops.split(x, 2, -1),
        *ops.split(x, [1, 3], 1),
        ops.pad(x, [[0, 0], [1, 2], [0, 1]]),
        ops.pad(x, [[0, 0], [1, 2], [0, 1]], "reflect"),
        ops.pad(x, [[0, 0], [1, 2], [0, 1]], constant_values=2.0),
        ops.one_hot(whole, 3),
        ops.einsum("abc,adc->abd", x, x),
        ops.matmul(x, ops.transpose(x, (0, 2, 1))),
        ops.leaky_relu(x, 0.3),
        ops.gelu(x, approximate=False),
        ops.elu(x, 0.5),
        ops.softmax(x, 1),
        keras.activations.relu(x, 0.1, 1.0, 0.2),
    ]


MODELS = {
    masks_through_layers: PADDED_STEPS,
    merged_masks: TOKENS,
    masked_attention: TOKENS,
    encoder_block: TOKENS,
    mask_after_attention: TOKENS,
    masked_softmax: STEPS,
    initial_states: TOKENS,
    masks_within_steps: SENTENCES,
    stored_training: STEPS,
    training_of_the_next_layer: STEPS,
    small_crop: IMAGES,
    operations: STEPS,
}
