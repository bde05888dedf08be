"""ONNX Runtime's attention operators, against its own kernels."""

import numpy as np
import pytest
from onnx import numpy_helper

from edgeflow_converter import ConversionError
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
        ((2, 3, 32), ", num_heads=2, rotary_embedding_dim=8", 8),
        ((2, 2, 3, 16), ", num_heads=2, rotary_embedding_dim=4", 8),
    ],
)
@pytest.mark.parametrize("places", [[5], [[0, 1, 2], [7, 7, 19]]])
def test_rotary_embedding(interleaved, shape, options, half, places):
    text = f"""(float{list(shape)} x, int64{list(np.shape(places))} i) => (float[] y) {{
        y = com.microsoft.RotaryEmbedding <interleaved={interleaved}{options}>
            (x, i, cos, sin) }}"""
    assert_matches_peer(parsed(text, **turns(half)), (noise(*shape), np.array(places)))


def test_rotary_embedding_counts_the_heads_of_a_free_width():
    text = """(float[2, 3, width] x, int64[1] i) => (float[] y) {
        y = com.microsoft.RotaryEmbedding (x, i, cos, sin) }"""
    feeds = [(noise(2, 3, width), np.array([5])) for width in (32, 48)]
    assert_matches_peer(parsed(text, **turns(8)), *feeds)


def test_past_keys_without_past_values_are_refused_by_name():
    text = """(float[b, n, 32] x, float[b, 2, p, 16] pk) => (float[] y) {
        y = com.microsoft.MultiHeadAttention <num_heads=2> (x, x, x, "", "", "", pk) }"""
    with pytest.raises(ConversionError, match="past keys, but no past values"):
        converted(parsed(text))


def grouped(options, packed=False, more=""):
    text = f"""(float[b, n, 128] x, {CACHE}, int32[b] last, int32 total) => ({RESULTS})
        <int64[3] parts = {{64, 32, 32}}> {{ q, k, v = Split <axis=2> (x, parts)
        y, k2, v2 = com.microsoft.GroupQueryAttention <num_heads=4, kv_num_heads=2{options}>
            ({'x, "", ""' if packed else "q, k, v"}, pk, pv, last, total, cos, sin{more}) }}"""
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


def padded_step(lengths, room, length, total):
    """The cache holds NaN wherever it holds no past."""
    x, *cache, _, _ = step(len(lengths), room, length)
    for row, count in enumerate(lengths):
        for each in cache:
            each[row, :, max(count - length, 0) :] = np.nan
    return x, *cache, np.int32(lengths) - 1, np.int32(total)


@pytest.mark.parametrize(
    "options",
    [
        "",
        ", do_rotary=1",
        ", local_window_size=2",
        ", softcap=0.7",
        ", softcap=0.7, smooth_softmax=1",
        ", smooth_softmax=1",
        ", causal=0",
        ', smooth_softmax=-1, qk_output=0, k_quant_type="NONE", sliding_window_cache=0',
    ],
)
def test_group_query_attention_on_padded_batches_and_caches_with_room(options):
    prompts = padded_step([6, 2], 0, 6, 6), padded_step([4, 3], 9, 4, 4)
    later = padded_step([7, 3], 6, 1, 7), padded_step([2, 5], 9, 1, 5), padded_step([5], 9, 3, 5)
    assert_matches_peer(grouped(options), *prompts, *later)


@pytest.mark.parametrize(("past", "length"), [(0, 4), (3, 1), (2, 2)])
def test_group_query_attention_with_position_ids_a_bias_and_sinks(past, length):
    model = grouped(", do_rotary=1", more=", ids, bias, sinks")
    ids, bias = np.array([[3, 9, 4, 1]])[:, :length], noise(1, 4, length, 4)
    for name, array in {"ids": ids, "bias": bias, "sinks": noise(4)}.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    assert_matches_peer(model, step(1, past, length))


@pytest.mark.parametrize(("lengths", "total"), [([9, 7], 9), ([7, 0], 7), ([8, 7], 7)])
def test_group_query_attention_refuses_lengths_that_its_cache_cannot_have(lengths, total):
    with pytest.raises(InputError, match="does not fit the lengths"):
        converted(grouped(""))(*padded_step(lengths, 6, 1, total))


@pytest.mark.parametrize("option", ["sliding_window_cache", "qk_output"])
def test_what_group_query_attention_cannot_do_is_refused_by_name(option):
    with pytest.raises(ConversionError, match=f"its {option} is not supported"):
        converted(grouped(f", {option}=1"))


def test_causal_attention_with_unequal_lengths():
    text = f"""(float[b, n, 32] q, float[b, m, 32] k, {CACHE}) => ({RESULTS}) {{
        y, k2, v2 = com.microsoft.MultiHeadAttention <num_heads=2, unidirectional=1>
            (q, k, k, "", "", "", pk, pv) }}"""
    lengths = [(3, 5, 0), (5, 3, 0), (1, 4, 0), (2, 3, 2), (3, 1, 2)]
    feeds = [(noise(2, n, 32), noise(2, m, 32), *step(2, past, 1)[1:3]) for n, m, past in lengths]
    assert_matches_peer(parsed(text), *feeds)


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("fill", [-2.0, -3.4028234e38])
@pytest.mark.parametrize("mask", [[4, 0], [4, 3, 1, 2], [[0, 0, 2, 1], [0, -1, 0, 0]]])
def test_attention_with_left_padding_and_rows_of_nothing_else(mask, fill, causal):
    text = f"""(float[b, n, 8] x, int32{list(np.shape(mask))} m) => (float[] y) {{
        y = com.microsoft.Attention <num_heads=2, mask_filter_value={fill}, unidirectional={causal},
            do_rotary=0, past_present_share_buffer=0, rotary_embedding_dim=0> (x, w, b, m) }}"""
    model = parsed(text, w=noise(8, 24), b=noise(24))
    assert_matches_peer(model, (noise(2, 4, 8), np.int32(mask)))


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
