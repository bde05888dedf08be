"""Free and pinned shapes, state, and several entry points."""

import json

import numpy as np
import pytest

from edgeflow_converter import ConversionError, convert
from edgeflow_runtime import InputError, Interpreter
from support.fusions import model_of
from support.onnx_models import noise, parsed, peer_outputs

DECODER = """(float[b, n, 8] x, float[b, 2, p, 4] keys, float[b, 2, p, 4] values)
    => (float[] y, float[] more_keys, float[] more_values) {
    k = MatMul (x, wk)  v = MatMul (x, wv)
    y, more_keys, more_values = Attention <is_causal=1, q_num_heads=2, kv_num_heads=2>
        (x, k, v, , keys, values) }"""
CACHE = {"keys": "more_keys", "values": "more_values"}


@pytest.fixture
def opened(tmp_path):
    return lambda source, **options: Interpreter(
        convert(source, tmp_path / "model.eflow", **options).path, threads=1
    )


def decoder():
    return parsed(DECODER, 23, wk=noise(8, 8), wv=noise(8, 8, seed=1))


def test_a_cache_in_state_gives_piece_by_piece_what_one_run_gives(opened):
    x, empty = noise(1, 9, 8), np.zeros((1, 2, 0, 4), np.float32)
    expected = peer_outputs(decoder(), x, empty, empty)[0]
    interpreter = opened(decoder(), state=CACHE)
    assert [spec.name for spec in (*interpreter.inputs, *interpreter.outputs)] == ["x", "y"]
    for cuts in [4, 5, 6], [1]:
        pieces = [interpreter(piece) for piece in np.split(x, cuts, 1)]
        np.testing.assert_allclose(np.concatenate(pieces, 1), expected, atol=1e-5)
        assert interpreter.get_state()["keys"].shape == (1, 2, 9, 4)
        interpreter.reset_state()


def test_a_star_pairs_many_inputs_with_their_outputs(opened):
    interpreter = opened(decoder(), state={"*s": "more_*s"})
    assert json.loads(interpreter.metadata["state"]) == CACHE
    assert list(interpreter.get_state()) == list(CACHE)


def test_a_failed_run_leaves_the_state_as_it_was(opened):
    interpreter = opened(decoder(), state=CACHE)
    interpreter(noise(1, 3, 8))
    before = interpreter.get_state()
    with pytest.raises(InputError):
        interpreter(noise(2, 1, 8))
    np.testing.assert_equal(interpreter.get_state(), before)


def test_a_stream_keeps_the_tail_of_its_last_chunk(opened):
    text = """(float[1, 1, n] x, float[1, 1, 2] tail) => (float[] y, float[] rest)
        <int64[1] start = {-2}, int64[1] end = {9223372036854775807}, int64[1] axis = {2}>
        { j = Concat <axis=2> (tail, x)  y = Conv (j, w)  rest = Slice (j, start, end, axis) }"""
    taps, x = noise(1, 1, 3), noise(1, 1, 12)
    interpreter = opened(parsed(text, w=taps), state={"tail": "rest"})
    y = np.concatenate([interpreter(chunk) for chunk in np.split(x, [1, 5], 2)], 2)
    np.testing.assert_allclose(
        y.ravel(), np.convolve(x.ravel(), taps.ravel()[::-1])[:12], atol=1e-6
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": {"cache": "y"}}, 'no input "cache"; it has "x", "keys"'),
        ({"state": {"keys": "z"}}, 'no output "z"'),
        ({"state": {"keys": "y"}}, '"keys" cannot be state'),
        ({"input_shapes": {"z": [1]}}, 'no input "z"'),
        ({"input_shapes": {"x": [1, 2, 9]}}, r'"x" has the shape \[b, n, 8\], not \[1, 2, 9\]'),
        ({"input_shapes": {"x": [1, -4, 8]}}, "-4, which is not a size"),
        ({"input_shapes": {"x": [1, 2, 8], "keys": [3, 2, 1, 4]}}, "differ: 3 against 1"),
    ],
)
def test_options_that_do_not_fit_the_model_are_refused(opened, options, message, tmp_path):
    with pytest.raises(ConversionError, match=message):
        opened(decoder(), **options)
    assert not list(tmp_path.iterdir())


def test_a_pinned_size_reaches_the_inputs_that_share_it(opened):
    interpreter = opened(decoder(), input_shapes={"x": [3, None, 8]})
    assert [spec.shape[0] for spec in interpreter.inputs] == [3, 3, 3]
    with pytest.raises(InputError, match='"x"'):
        interpreter(noise(1, 2, 8), noise(3, 2, 1, 4), noise(3, 2, 1, 4))


def test_signatures_share_one_copy_of_their_weights(opened, tmp_path):
    weights, x = noise(64, 256), noise(2, 64)
    sources = {
        "plain": model_of("n, 64", "y = MatMul (x, w)", w=weights),
        "rectified": model_of("n, 64", "m = MatMul (x, w)  y = Relu (m)", w=weights.copy()),
    }
    interpreter = opened(sources)
    assert (tmp_path / "model.eflow").stat().st_size < 1.05 * weights.nbytes
    np.testing.assert_allclose(interpreter(x), x @ weights, atol=1e-4)
    np.testing.assert_allclose(
        interpreter(x, signature="rectified"), (x @ weights).clip(0), atol=1e-4
    )


def test_memory_is_that_of_the_largest_shape_after_thousands_of_others(opened):
    nodes = """c = Conv <pads=[1, 1, 1, 1]> (x, w)  r = Relu (c)
        d = Conv <pads=[1, 1, 1, 1]> (r, w)  s = Reshape (d, [1, 16, -1])
        t = Transpose <perm=[0, 2, 1]> (s)  y = MatMul (s, t)"""
    interpreter = opened(model_of("1, 16, h, l", nodes, w=noise(16, 16, 3, 3)))
    x = noise(1, 16, 50, 50)
    interpreter(x)
    most = interpreter.arena_bytes
    for place in np.random.default_rng(0).permutation(2500):
        interpreter(x[:, :, : place // 50 + 1, : place % 50 + 1])
    assert interpreter.arena_bytes <= 1.25 * most
