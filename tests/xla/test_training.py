"""Training through XLA, on JAX's CPU device, against the runtime."""

import subprocess
import sys

import numpy as np
import pytest

import edgeflow as ef

jax = pytest.importorskip("jax")
layers = ef.keras.layers
STEPS, BATCH = 20, 16


def cnn(x):
    x = layers.Reshape((28, 28, 1))(x)
    for filters in 32, 64:
        x = layers.MaxPooling2D()(layers.Conv2D(filters, 3, activation="relu")(x))
    return layers.Flatten()(x)


def lstm(x):
    return layers.LSTM(128)(x)


def attention(x):
    x = layers.Dense(32)(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8, dropout=0.1)(x, x))
    return layers.GlobalAveragePooling1D()(layers.Dense(32, "gelu")(x))


def samples():
    """Each class is a pattern under noise, on a flat background that ties ReLUs and pools."""
    random = np.random.default_rng(0)
    labels = random.integers(0, 10, STEPS * BATCH)
    images = random.random((10, 28, 28))[labels] + random.random((len(labels), 28, 28)) / 2
    images[:, :10] = images[:, :, 20:] = 0
    return images.astype(np.float32), labels


def trained(body, jit_compile):
    ef.random.set_seed(0)
    x = ef.keras.Input((28, 28))
    model = ef.keras.Model(x, layers.Dense(10)(body(x)))
    loss = ef.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, jit_compile=jit_compile)
    batches = zip(*(np.split(part, STEPS) for part in samples()), strict=True)
    return model, [model.train_on_batch(*batch) for batch in batches]


@pytest.mark.parametrize("body", [cnn, lstm, attention])
def test_losses_are_the_runtimes_and_the_model_converts(body, tmp_path):
    model, losses = trained(body, jit_compile=True)
    np.testing.assert_allclose(losses, trained(body, jit_compile=False)[1], rtol=0, atol=1e-4)
    assert losses[-1] < losses[0]
    assert all(isinstance(w.resident, jax.Array) and w._stale for w in model.trainable_weights)
    ef.convert(model, tmp_path / "model.eflow")
    assert ef.verify(model, tmp_path / "model.eflow", samples()[0][:8]).passed


def test_a_variable_follows_its_updates_between_the_device_and_the_host():
    total = ef.Variable([1.0, 2.0])
    on_device = ef.function(lambda: total.assign(total * 2), jit_compile=True)
    on_host = ef.function(lambda: total.assign(total * 3 + 1))
    for step in (
        on_device,
        on_device,
        on_host,
        on_device,
        lambda: total.assign_add([1, 1]),
        on_device,
    ):
        step()
    assert total.numpy().tolist() == [54, 102]


def test_a_failed_check_on_the_device_raises_and_changes_nothing():
    model = ef.keras.Sequential([ef.keras.Input((2,)), layers.Dense(3, "softmax")])
    model.compile("sgd", "sparse_categorical_crossentropy", jit_compile=True)
    before = model.get_weights()
    with pytest.raises(ValueError, match="label"):
        model.fit(np.ones((2, 2)), np.array([0, 3]), verbose=0)
    np.testing.assert_equal(model.get_weights(), before)


def test_the_gradient_of_a_sort_scatters_into_constant_zeros():
    @ef.function(jit_compile=True)
    def gradient(x):
        with ef.GradientTape() as tape:
            tape.watch(x)
            weighted = ef.sort(x) * [1.0, 2.0, 3.0]
        return tape.gradient(weighted, x)

    assert gradient(ef.constant([9.0, 7.0, 8.0])).numpy().tolist() == [3, 1, 2]


def test_without_jax_it_says_what_to_install():
    script = (
        "import sys; sys.modules['jax'] = None\n"
        "import edgeflow as ef; ef.function(ef.exp, jit_compile=True)(ef.ones(2))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert b'pip install "jax' in done.stderr
