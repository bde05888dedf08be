import math

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.core import random_state
from edgeflow_converter import primitives as p
from edgeflow_converter.primitives.randomness import philox

COUNT = 40_000
normal_share = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)


@pytest.mark.parametrize(
    ("draw", "share_below"),
    [
        (lambda: ef.random.uniform([COUNT], -1, 3), lambda x: (x + 1) / 4),
        (lambda: ef.random.normal([COUNT], 1, 2), lambda x: normal_share((x - 1) / 2)),
        (
            lambda: ef.random.truncated_normal([COUNT]),
            lambda x: (normal_share(x) - normal_share(-2)) / (1 - 2 * normal_share(-2)),
        ),
        (lambda: ef.random.uniform([COUNT], -(2**40), 2**40, ef.int64), lambda x: x / 2**41 + 0.5),
        (lambda: ef.random.gamma([COUNT], 0.5), lambda x: 2 * normal_share(np.sqrt(2 * x)) - 1),
        (lambda: ef.random.gamma([COUNT], 2, 3), lambda x: 1 - (1 + 3 * x) * np.exp(-3 * x)),
        (lambda: ef.keras.random.gamma([COUNT], 1), lambda x: 1 - np.exp(-x)),
        (lambda: ef.keras.random.beta([COUNT], 3, 1), lambda x: x**3),
        (lambda: ef.keras.random.randint([COUNT], 0, 10**6), lambda x: x / 10**6),
        (
            lambda: ef.keras.random.truncated_normal([COUNT]),
            lambda x: (normal_share(x) - normal_share(-2)) / (1 - 2 * normal_share(-2)),
        ),
    ],
)
def test_distributions_pass_kolmogorov_smirnov(draw, share_below):
    ef.random.set_seed(0)
    shares = share_below(np.sort(draw().numpy()))
    assert 0 <= shares[0] < shares[-1] <= 1
    assert np.abs(shares - np.arange(COUNT) / COUNT).max() < 1.95 / math.sqrt(COUNT)


def test_gamma_draws_for_each_parameter_alike_eagerly_and_traced():
    ef.random.set_seed(0)
    draws = ef.random.gamma([4000], [[1.0], [8.0]], [1.0, 4.0]).numpy()
    np.testing.assert_allclose(draws.mean(0), [[1, 0.25], [8, 2]], rtol=0.06)

    def draw(count):
        return ef.random.stateless_gamma([count], [1, 2], 0.01)

    np.testing.assert_array_equal(ef.function(draw)(ef.constant(50)), draw(50))
    assert draw(50).numpy().min() > 0
    with pytest.raises(ValueError, match="alpha must be positive"):
        ef.random.gamma([2], [1.0, 0.0])


def test_keras_shuffles_along_an_axis_and_draws_classes():
    rows = ef.keras.random.shuffle([range(20), range(20)], axis=1, seed=1).numpy().tolist()
    assert rows[0] == rows[1] != sorted(rows[0]) == list(range(20))
    classes = ef.keras.random.categorical([[0.0, 50.0], [50.0, 0.0]], 2).numpy()
    assert (classes.dtype, classes.tolist()) == (np.int32, [[1, 1], [0, 0]])


def test_categorical_shuffle_and_dropout():
    ef.random.set_seed(0)
    classes = ef.random.categorical(np.log([[0.2, 0.5, 0.3]]), COUNT).numpy()
    np.testing.assert_allclose(np.bincount(classes[0]) / COUNT, [0.2, 0.5, 0.3], atol=0.01)
    order = ef.random.shuffle(ef.range(50)).numpy().tolist()
    assert order != sorted(order) == list(range(50))
    kept = ef.nn.dropout(ef.ones([COUNT]), 0.75).numpy()
    assert set(kept) == {0, 4}
    assert kept.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("seed", [None, 7])
def test_a_seed_repeats_the_sequence_bit_for_bit_eagerly_and_traced(seed):
    def draw():
        return ef.random.normal([99], seed=seed)

    sequences = []
    for run in draw, ef.function(draw):
        ef.random.set_seed(3)
        sequences.append([run().numpy().tobytes() for _ in range(3)])
    assert sequences[0] == sequences[1]
    assert len(set(sequences[0])) == 3


def test_each_step_of_a_loop_draws_anew():
    rows = ef.function(lambda: ef.map_fn(lambda _: ef.random.uniform([]), ef.range(5)))
    assert len({*rows().numpy(), *rows().numpy()}) == 10


def test_a_saved_or_private_state_leaves_the_sequence_as_it_was():
    saved = random_state.generator().checkpoint_state()
    expected = float(ef.random.uniform([]))
    random_state.generator().restore_checkpoint_state(saved)
    with random_state.use_seed(1):
        ef.random.uniform([])
    assert float(ef.random.uniform([])) == expected


def test_initializers_and_constants_in_a_trace_take_no_bits_from_numpy(monkeypatch):
    for primitive in p.exp, p.log, p.sin, p.cos, p.erf, p.matmul, p.reduce_sum:
        monkeypatch.setattr(primitive, "reference", None)
    with ef.init_scope():
        basis = ef.linalg.qr(ef.random.truncated_normal([6, 6]) + ef.random.normal([6, 6]))[0]
    shifted = ef.function(lambda x: x + ef.sin(ef.range(6.0)) + basis @ ef.transpose(basis))
    expected = np.sin(np.arange(6)) + np.eye(6)
    np.testing.assert_allclose(shifted(ef.zeros([6])), expected, atol=1e-5)


# Counter, key and result of Philox 4x32-10, from the known answers of its authors' Random123.
@pytest.mark.parametrize(
    ("counter", "key", "words"),
    [
        ([0] * 4, (0, 0), [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 4, (0xFFFFFFFF,) * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            (0xA4093822, 0x299F31D0),
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_gives_the_known_answers(counter, key, words):
    assert np.ravel(philox(list(np.array(counter, np.uint64)[:, None]), key)).tolist() == words


def test_the_runtime_draws_the_top_bits_of_those_words():
    draw = ef.function(lambda seed: ef.random.stateless_uniform([4], seed))
    bits = draw(np.zeros(2, np.int64)).numpy() * 2**24
    assert bits.tolist() == [0x6627E8, 0xE169C5, 0xBC57AC, 0x9B00DB]
