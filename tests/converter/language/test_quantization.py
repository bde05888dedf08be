"""Quantizing a language model: the arithmetic of error feedback, and whole conversions."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_converter.quantization import rounding
from edgeflow_converter.quantization.language.feedback import eliminated, rounded_with_feedback
from edgeflow_runtime import InputError
from support.language_models import CONFIGS, VOCABULARY, random_tensors, write_language_model

TOKENS = np.random.default_rng(0).integers(VOCABULARY, size=40, dtype=np.int32)


def correlated_inputs(samples, size):
    random = np.random.default_rng(1)
    mixing = random.normal(size=(size, size)) * 0.9 ** np.arange(size)[:, None]
    return (random.normal(size=(samples, size)) @ mixing).astype(np.float32)


def scores_of(path):
    model = ef.Interpreter(path)
    return np.array([model([token]) for token in TOKENS])


def test_elimination_factors_the_moments_as_cholesky_does():
    x = correlated_inputs(500, 96)
    moments = x.T @ x
    found = eliminated(moments.copy(), len(x), np.ones(96))
    feedback = np.triu(found.feedback)
    rebuilt = feedback.T * found.pivots @ feedback
    # Damping changes the diagonal alone.
    expected = moments[np.ix_(found.order, found.order)].astype(np.float64)
    assert np.all(np.diag(rebuilt) > np.diag(expected))
    np.fill_diagonal(expected, np.diag(rebuilt))
    factor = np.linalg.cholesky(expected).T
    np.testing.assert_allclose(feedback, factor / np.diag(factor)[:, None], atol=1e-4)


def test_feedback_loses_less_of_the_results_than_rounding_to_nearest():
    x, unseen = np.split(correlated_inputs(4000, 96), 2)
    weights = np.random.default_rng(2).normal(size=(96, 50)).astype(np.float32)
    factors = np.linspace(0.8, 1.25, 96, dtype=np.float32)
    rounded = rounded_with_feedback(weights, None, eliminated(x.T @ x, 2000, np.ones(96)), factors)
    assert rounded.integers.min() >= -8 and rounded.integers.max() <= 7
    loss = np.square(unseen @ (rounded.floats() / factors[:, None] - weights)).sum()
    assert loss < 0.3 * np.square(unseen @ (rounding.to_int4(weights).floats() - weights)).sum()


def test_inputs_that_are_never_active_and_weights_of_zero_stay_finite():
    weights = np.zeros((64, 3), np.float32)
    weights[:32, 0] = 1
    found = eliminated(np.zeros((64, 64), np.float32), 10, np.zeros(64))
    rounded = rounded_with_feedback(weights, None, found, np.ones(64, np.float32))
    np.testing.assert_allclose(rounded.floats(), weights, atol=1e-6)


def rounded_to_nearest(tensor, largest_step, block):
    if tensor.ndim != 2:
        return tensor
    blocks = tensor.reshape(-1, block or tensor.shape[1])
    step = np.abs(blocks).max(1, keepdims=True) / largest_step
    return (np.rint(blocks / step) * step).reshape(tensor.shape)


@pytest.mark.parametrize("name", ["llama with biases", "gemma3", "gpt2 scaled by layer"])
@pytest.mark.parametrize(
    ("mode", "largest_step", "block", "share"),
    # In `dynamic` the inputs are rounded too. `int4` must do better than plain rounding.
    [("float16", 2**10, None, 1), ("dynamic", 127, None, 2), ("int4", 7, 32, 1)],
)
def test_each_mode_loses_no_more_than_its_bits_explain(
    tmp_path, name, mode, largest_step, block, share
):
    tensors = random_tensors(CONFIGS[name])
    folder = write_language_model(tmp_path, name)
    noisy = {key: rounded_to_nearest(x, largest_step, block) for key, x in tensors.items()}
    noisy_folder = write_language_model(tmp_path / "noisy", name, tensors=noisy)
    exact, plain = (
        scores_of(ef.convert(x, x / "float.eflow").path) for x in (folder, noisy_folder)
    )
    result = ef.convert(folder, tmp_path / "model.eflow", quantize=mode)
    assert (scores_of(result.path) - exact).std() < share * (plain - exact).std()
    assert result.float_layers == ()


@pytest.mark.parametrize("mode", ["dynamic", "int4"])
def test_layers_can_be_kept_in_float(tmp_path, mode):
    folder = write_language_model(tmp_path)
    kept = ["lm_head", "layers.0.*.q_proj*"]
    result = ef.convert(folder, tmp_path / "some.eflow", quantize=mode, keep_float=kept)
    tied, merged = ("embed_tokens", "lm_head"), "layers.0.self_attn.q_proj+k_proj+v_proj"
    assert result.float_layers == (tied[0], merged, tied[1])
    everything = ef.convert(folder, tmp_path / "all.eflow", quantize=mode, keep_float="*")
    exact = scores_of(ef.convert(folder, tmp_path / "float.eflow").path)
    np.testing.assert_allclose(scores_of(everything.path), exact, atol=5e-3)


def test_an_embedding_of_two_precisions_looks_up_every_token(tmp_path):
    """With layers that add nothing, a token's best score is for itself."""
    tensors = random_tensors(CONFIGS["llama"])
    for name, tensor in tensors.items():
        tensor *= "_proj" not in name
    folder = write_language_model(tmp_path, tensors=tensors)
    model = ef.Interpreter(ef.convert(folder, tmp_path / "new/m.eflow", quantize="int4").path)
    assert [model([token]).argmax() for token in range(VOCABULARY)] == list(range(VOCABULARY))
    for token in -1, VOCABULARY:
        with pytest.raises(InputError):
            model([token])


def test_four_bits_give_the_same_file_on_another_instruction_set(tmp_path):
    folder = write_language_model(tmp_path, num_hidden_layers=1, max_position_embeddings=32)
    here = ef.convert(folder, tmp_path / "here.eflow", quantize="int4").path
    program = "import sys, edgeflow as ef; ef.convert(*sys.argv[1:], quantize='int4')"
    plainest = {"EDGEFLOW_ISA": "portable", "OPENBLAS_NUM_THREADS": "1"}
    there = tmp_path / "there.eflow"
    subprocess.run(
        [sys.executable, "-c", program, folder, there], env=os.environ | plainest, check=True
    )
    assert here.read_bytes() == there.read_bytes()


def test_the_weights_are_never_all_in_memory(tmp_path):
    folder = write_language_model(
        tmp_path, hidden_size=256, intermediate_size=1024, num_hidden_layers=6
    )
    ef.convert(write_language_model(tmp_path / "first"), tmp_path / "first.eflow")  # for imports
    tracemalloc.start()
    try:
        ef.convert(folder, tmp_path / "model.eflow", quantize="dynamic")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (folder / "model.safetensors").stat().st_size / 2
