"""Attention with extreme masks, rows that see nothing, and rubbish in what a mask hides."""

import numpy as np
import pytest

from support.fusions import fused_nodes
from support.onnx_models import assert_matches_peer, noise, parsed, peer_outputs

LOWEST = np.finfo(np.float32).min
PORTS = "float[2, 2, 3, 4] q, float[2, 2, 5, 4] k, float[2, 2, 5, 4] v"
PADDING = np.array([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]], bool).reshape(2, 1, 1, 5)
CAUSAL = np.tri(3, 5, 2, dtype=bool)


def written_out(masking, mask, fill, **weights):
    """`masking` makes the scores `a` from the product `s`."""
    kind = "bool" if mask.dtype == bool else "float"
    text = f"""({PORTS}, {kind}{list(mask.shape)} mask) => (float[] y) {{
        t = Transpose <perm=[0, 1, 3, 2]> (k)  s = MatMul (q, t)  {masking}
        w = Softmax (a)  y = MatMul (w, v) }}"""
    model = parsed(text, fill=np.float32(fill), **weights)
    assert "attention" in [node.primitive.name for node in fused_nodes(model)]
    return model


def operands():
    return noise(2, 2, 3, 4), noise(2, 2, 5, 4), noise(2, 2, 5, 4, seed=1)


def assert_finite_and_right(model, *arrays):
    assert np.isfinite(peer_outputs(model, *arrays)[0]).all()
    assert_matches_peer(model, arrays)


@pytest.mark.parametrize("rubbish", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("fill", [-np.inf, LOWEST, -1e9])
@pytest.mark.parametrize("mask", [PADDING, PADDING & CAUSAL], ids=["padding", "causal"])
@pytest.mark.parametrize("inverted", [False, True])
def test_replacing_a_score_hides_whatever_its_key_holds(inverted, mask, fill, rubbish):
    q, k, v = operands()
    k = np.where(PADDING.swapaxes(2, 3), k, np.float32(rubbish))
    masking = "a = Where (mask, fill, s)" if inverted else "a = Where (mask, s, fill)"
    assert_finite_and_right(written_out(masking, mask, fill), q, k, v, mask ^ inverted)


def test_each_head_may_hide_other_keys():
    q, k, v = operands()
    mask = PADDING.swapaxes(0, 1)
    k = np.where(mask.swapaxes(2, 3), k, np.float32(np.nan))
    assert_finite_and_right(written_out("a = Where (mask, s, fill)", mask, -np.inf), q, k, v, mask)


def test_replacing_a_score_hides_its_bias_too():
    bias = np.where(CAUSAL, noise(3, 5), np.float32(np.nan))
    model = written_out("c = Add (s, bias)  a = Where (mask, c, fill)", CAUSAL, -np.inf, bias=bias)
    assert_finite_and_right(model, *operands(), CAUSAL)


@pytest.mark.parametrize("fill", [LOWEST, -1e9])
def test_a_query_whose_scores_are_all_replaced_averages_the_values(fill):
    q, k, v = operands()
    mask = CAUSAL & np.array([[True], [False], [True]])
    q[:, :, 1] = np.nan
    assert_finite_and_right(written_out("a = Where (mask, s, fill)", mask, fill), q, k, v, mask)


@pytest.mark.parametrize("fill", [-np.inf, LOWEST, -1e30, -1e9, -1e4])
@pytest.mark.parametrize("masking", ["a = Add (s, mask)", "c = Add (s, mask)  a = Mul (c, fill)"])
def test_an_added_mask_with_a_row_that_is_all_masked(masking, fill):
    mask = np.where(CAUSAL & np.array([[True], [False], [True]]), 0, fill).astype(np.float32)
    assert_matches_peer(written_out(masking, mask, 0.5), (*operands(), mask), tolerance=2e-3)


def test_the_standard_operator_never_reads_keys_beyond_their_count():
    q, k, v = operands()
    k[0, :, 3:] = k[1, :, 4:] = np.nan
    text = f'({PORTS}, int64[2] c) => (float[] y) {{ y = Attention (q, k, v, "", "", "", c) }}'
    assert_finite_and_right(parsed(text, 24), q, k, v, np.array([3, 4]))


@pytest.mark.parametrize("options", ["is_causal=0", "is_causal=1", "softcap=0.5, is_causal=1"])
def test_the_standard_operator_with_unequal_lengths_and_a_row_that_sees_nothing(options):
    text = f"({PORTS}, bool[3, 5] c) => (float[] y) {{ y = Attention <{options}> (q, k, v, c) }}"
    mask = np.ones((3, 5), bool) & np.array([[True], [False], [True]])
    assert_finite_and_right(parsed(text, 24), *operands(), mask)
