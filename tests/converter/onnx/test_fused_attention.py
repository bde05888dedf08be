"""ONNX Runtime's attention operators, against its own kernels."""

import numpy as np
import pytest

from edgeflow_runtime import InputError
from support.onnx_models import assert_matches_peer, converted, noise, parsed

CACHE = "float[b, 2, p, 16] pk, float[b, 2, p, 16] pv"
RESULTS = "float[] y, float[] k2, float[] v2"


def turns(half):
    angles = noise(20, half)
    return {"cos": np.cos(angles), "sin": np.sin(angles)}


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(
    ("shape", "options", "half"),
    [
        ((2, 3, 32), "", 8),
        ((2, 2, 3, 16), "", 8),
        ((2, 3, 32), ", num_heads=2, rotary_embedding_dim=8", 4),
    ],
)
@pytest.mark.parametrize("places", [[5], [[0, 1, 2], [7, 7, 19]]])
def test_rotary_embedding(interleaved, shape, options, half, places):
    text = f"""(float{list(shape)} x, int64{list(np.shape(places))} i) => (float[] y) {{
        y = com.microsoft.RotaryEmbedding <interleaved={interleaved}{options}>
            (x, i, cos, sin) }}"""
    assert_matches_peer(parsed(text, **turns(half)), (noise(*shape), np.array(places)))


def grouped(options, packed=False):
    text = f"""(float[b, n, 128] x, {CACHE}, int32[b] last, int32 total) => ({RESULTS})
        <int64[3] parts = {{64, 32, 32}}> {{ q, k, v = Split <axis=2> (x, parts)
        y, k2, v2 = com.microsoft.GroupQueryAttention <num_heads=4, kv_num_heads=2{options}>
            ({'x, "", ""' if packed else "q, k, v"}, pk, pv, last, total, cos, sin) }}"""
    return parsed(text, **turns(8))


def step(batch, past, length):
    cache = (noise(batch, 2, past, 16, seed=seed) for seed in (1, 2))
    total = np.int32(past + length)
    return noise(batch, length, 128), *cache, np.full(batch, total - 1), total


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        ", scale=0.3",
        ", do_rotary=1",
        ", do_rotary=1, rotary_interleaved=1",
        ", local_window_size=3",
    ],
)
def test_group_query_attention_on_a_prompt_and_on_later_steps(options, packed):
    assert_matches_peer(grouped(options, packed), step(2, 0, 6), step(2, 6, 1), step(1, 4, 3))


def test_group_query_attention_refuses_a_padded_batch_rather_than_miscompute_it():
    *arrays, _, total = step(2, 6, 1)
    with pytest.raises(InputError, match="must be all ones"):
        converted(grouped(""))(*arrays, np.int32([6, 3]), total)


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize(
    "padding",
    [np.int32([7, 4]), np.int32([[1] * 7, [1, 0, 1, 1, 0, 1, 1]]), np.int32(noise(2, 3, 7) > -1)],
)
def test_multi_head_attention_with_a_cache_and_masks(causal, padding):
    text = f"""(float[b, n, 32] q, float[b, n, 32] k, {CACHE}, int32{list(padding.shape)} m)
        => ({RESULTS}) {{ y, k2, v2 = com.microsoft.MultiHeadAttention
        <num_heads=2, unidirectional={causal}> (q, k, q, offsets, m, bias, pk, pv) }}"""
    model = parsed(text, offsets=noise(96), bias=noise(1, 2, 3, 7))
    arrays = noise(2, 3, 32), noise(2, 3, 32, seed=1), *step(2, 4, 3)[1:3]
    assert_matches_peer(model, (*arrays, padding))


@pytest.mark.parametrize("options", ["", ", unidirectional=1", ", qkv_hidden_sizes=[4, 4, 16]"])
def test_an_optimized_bert_layer(options):
    text = f"""(int32[b, n] ids, int32[b, n] mask) => (float[] y) {{
        e, counts = com.microsoft.EmbedLayerNormalization (ids, mask, t, t, s, g, g, mask)
        y = com.microsoft.Attention <num_heads=2{options}> (e, w, b, counts) }}"""
    model = parsed(text, t=noise(9, 8), s=noise(2, 8), g=noise(8), w=noise(8, 24), b=noise(24))
    assert_matches_peer(model, (np.int32([[1, 8, 3], [4, 4, 0]]), np.int32([[1, 1, 1], [1, 1, 0]])))
