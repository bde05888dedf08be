"""Tokens are drawn with the probabilities that the options define."""

import numpy as np
import pytest

from edgeflow_runtime import Generator, ModelError
from support.toy_language import tables_of, tokens_in, toy_model
from support.trained_tokenizers import trained_tokenizer

SCORES = np.float32([0.3, 2.0, -1.0, 1.99, 1.0, -np.inf, -0.2, 1.5, -40.0, 0.9])


def drawn(scores, count, prompt="Z", generation=None, **options):
    tables = tables_of(trained_tokenizer("gpt2"), generation=generation)
    generator = Generator(toy_model(tables, scores))
    list(generator.generate(prompt, max_tokens=count, **options))
    return tokens_in(generator)[-count:]


def probabilities(scores, temperature, top_k=None, top_p=1.0, min_p=0.0):
    order = np.argsort(-scores, kind="stable")[:top_k]
    weights = np.exp((scores[order] - scores.max()).astype(np.float64) / temperature)
    mass_before = (np.cumsum(weights) - weights) / weights.sum()
    weights *= ((mass_before < top_p) | (mass_before == 0)) & (weights >= min_p)
    return np.bincount(order, weights / weights.sum(), len(scores))


def padded(scores):
    """Wide enough for the prompt's token, which is never drawn."""
    return np.pad(scores, (0, 100), constant_values=-np.inf)


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 1.0},
        {"temperature": 0.01},
        {"temperature": 30.0},
        {"temperature": 1.0, "top_k": 1},
        {"temperature": 2.0, "top_k": 4},
        {"temperature": 1.0, "top_p": 0.0},
        {"temperature": 1.0, "top_p": 0.7},
        {"temperature": 1.0, "min_p": 0.35},
        {"temperature": 0.7, "top_k": 6, "top_p": 0.9, "min_p": 0.1},
    ],
    ids=str,
)
def test_tokens_come_as_often_as_their_probability(options):
    scores, count = padded(SCORES), 2000
    expected = probabilities(scores, **options) * count
    found = np.bincount(drawn(scores, count, **options), minlength=len(scores))
    assert np.all(np.abs(found - expected) <= 4 * np.sqrt(expected * (1 - expected / count)))


@pytest.mark.parametrize("cut", [{"top_k": 37}, {"top_p": 0.05}], ids=str)
def test_a_cut_among_close_and_equal_scores_keeps_the_best_and_then_the_first(cut):
    scores = np.float32(np.random.default_rng(0).integers(0, 40, 800) / 1000)
    kept = np.flatnonzero(probabilities(scores, 1.0, **cut))
    assert set(drawn(scores, 2000, temperature=1.0, **cut)) == set(kept)


def test_the_seed_decides_the_reply():
    first, again, other = (drawn(padded(SCORES), 50, temperature=1, seed=x) for x in (1, 1, 2**63))
    assert first == again != other


def test_the_penalty_lowers_each_earlier_token_once():
    # The prompt "!" is token 0. 4 / 2 is under 3 and 2.5, but then stays the best.
    assert drawn(padded([4, 3, 2.5, 1]), 5, "!", repetition_penalty=2) == [1, 2, 0, 0, 0]
    assert drawn(padded([-1, -1.5, -9]), 3, "!", repetition_penalty=2) == [1, 0, 0]


def test_the_models_own_settings_are_the_defaults():
    scores, settings = padded(SCORES), {"temperature": 3.0, "top_k": 2}
    assert set(drawn(scores, 99, generation=settings)) == {1}
    settings["do_sample"] = True
    assert set(drawn(scores, 99, generation=settings)) == {1, 3}
    assert set(drawn(scores, 99, generation=settings, top_k=3)) == {1, 3, 7}


def test_an_id_that_stands_for_no_text_is_never_written():
    size = trained_tokenizer("gpt2").get_vocab_size()
    assert drawn(np.arange(size + 20), 1) == [size - 1]


@pytest.mark.parametrize("score", [np.nan, np.inf])
def test_scores_that_are_not_finite_are_an_error(score):
    with pytest.raises(ModelError, match="not finite"):
        drawn(padded([1, score, 2]), 1)
