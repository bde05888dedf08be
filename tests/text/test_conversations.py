"""A generator's cache: reusing it, saving it, and keeping it whole when something goes wrong."""

import contextlib
import threading

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_runtime import Cancelled, Generator, InputError, Interpreter, Model, ModelError
from support.device_models import sample_model
from support.language_models import VOCABULARY, write_language_model
from support.toy_language import tokens_in

HELLO = [{"role": "user", "content": "Hello"}]
SAMPLED = {"temperature": 1.0, "seed": 3, "max_tokens": 12}


def converted(folder, family):
    path = folder / f"{family}.eflow"
    ef.convert(write_language_model(folder, family), path)
    return Model(path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return converted(tmp_path_factory.mktemp("language"), "llama")


def test_feeding_gives_the_interpreters_scores_however_the_tokens_are_cut(model):
    tokens = np.random.default_rng(0).integers(0, VOCABULARY, 400, np.int32)
    expected, generator = Interpreter(model)(tokens), Generator(model)
    np.testing.assert_array_equal(generator.feed(tokens), expected, strict=True)
    generator.reset()
    generator.feed(tokens[:399])
    np.testing.assert_array_equal(generator.feed([tokens[399]]), expected)


def test_greedy_writing_takes_the_best_score_each_time(model):
    generator, by_hand = Generator(model), Generator(model)
    reply = generator.generate("Once", max_tokens=20)
    list(reply)
    tokens = by_hand.encode("Once")
    for _ in range(reply.written_tokens):
        by_hand.reset()
        tokens.append(int(by_hand.feed(tokens)[:259].argmax()))
    assert tokens_in(generator) == tokens
    by_hand.reset()
    np.testing.assert_array_equal(generator.feed([7]), by_hand.feed([*tokens, 7]))


@pytest.mark.parametrize("later", ["Hello", "Help"])
def test_a_later_turn_reads_only_what_is_new_and_writes_the_same(model, later):
    generator, fresh = Generator(model), Generator(model)
    list(generator.chat(HELLO, **SAMPLED))
    earlier = tokens_in(generator)
    roles = {"user": later, "assistant": "Yes?", "system": "Go on."}
    messages = [{"role": role, "content": content} for role, content in roles.items()]
    reply, expected = generator.chat(messages, **SAMPLED), fresh.chat(messages, **SAMPLED)
    shared = next(i for i, token in enumerate(tokens_in(generator)) if token != earlier[i])
    assert list(reply) == list(expected)
    assert (reply.reused_tokens, expected.reused_tokens) == (shared, 0) and shared >= 9


def test_the_same_prompt_again_reads_one_token(model):
    generator = Generator(model)
    first = list(generator.chat(HELLO, **SAMPLED))
    reply = generator.chat(HELLO, **SAMPLED)
    assert list(reply) == first and reply.reused_tokens == reply.prompt_tokens - 1


def test_a_saved_conversation_goes_on_in_another_generator(model):
    generator, other = Generator(model, threads=2), Generator(model, threads=1, context=64)
    list(generator.chat(HELLO, **SAMPLED))
    other.feed([1, 2, 3])
    other.restore_state(generator.save_state())
    np.testing.assert_array_equal(other.feed([5]), generator.feed([5]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.generate("a" * 40), "prompt has 40 tokens.* a context of 40"),
        (lambda g: g.generate(""), "the prompt is empty"),
        (lambda g: g.generate("a\ud800"), "half a surrogate pair, at character 1"),
        (lambda g: g.generate(b"a"), "must be a string, not bytes"),
        (lambda g: g.feed([1] * 40), "40 more tokens do not fit"),
        (lambda g: g.feed([1, VOCABULARY]), f"there is no token {VOCABULARY}"),
        (lambda g: g.feed([-1]), "there is no token -1"),
        (lambda g: g.feed([2**40]), "there is no token 1099511627776"),
        (lambda g: g.feed([1.5]), "there is no token 1.5"),
        (lambda g: g.feed([]), "no tokens to feed"),
        (lambda g: g.decode([259]), "there is no token 259"),
        (lambda g: g.chat(HELLO, temperature=-1), "temperature must be"),
        (lambda g: g.chat(HELLO, temperature=1e300), "temperature must be"),
        (lambda g: g.chat(HELLO, top_p=float("nan")), "top_p must be"),
        (lambda g: g.chat(HELLO, min_p=2), "min_p must be"),
        (lambda g: g.chat(HELLO, min_p=10**400), "min_p must be"),
        (lambda g: g.chat(HELLO, repetition_penalty=0), "repetition_penalty must be"),
        (lambda g: g.chat(HELLO, max_tokens=-1), "max_tokens must be"),
        (lambda g: g.chat(HELLO, top_k=2**31), "top_k must be"),
        (lambda g: g.chat(HELLO, seed="1"), "seed must be"),
        (lambda g: g.chat(HELLO, stop=[""]), "a stop string cannot be empty"),
        (lambda g: g.chat(HELLO, beams=2), 'there is no option "beams"'),
        (lambda g: g.restore_state(b""), "empty or cut short"),
        (lambda g: g.restore_state(b"x" * 99), "not a saved conversation"),
    ],
)
def test_bad_input_is_one_error_and_the_reply_goes_on(model, call, message):
    generator = Generator(model, context=40)
    expected = list(generator.generate("Once", **SAMPLED))
    reply = generator.generate("Once", **SAMPLED)
    first, before = next(reply), generator.save_state()
    with pytest.raises(InputError, match=message):
        call(generator)
    assert generator.save_state() == before
    assert [first, *reply] == expected


def test_a_saved_conversation_that_does_not_fit_changes_nothing(model, tmp_path):
    def saved_by(generator, count):
        generator.feed(range(count))
        return generator.save_state()

    generator = Generator(model, context=8)
    before, saved = saved_by(generator, 3), saved_by(Generator(model), 5)
    flipped = [saved[:i] + bytes([saved[i] ^ 1]) + saved[i + 1 :] for i in range(0, len(saved), 3)]
    refused = {
        "9 tokens, and the context holds 8": [saved_by(Generator(model), 9)],
        "other weights": [saved_by(Generator(converted(tmp_path, "qwen2")), 5)],
        "damaged|cut short|not a saved": [*flipped, *(saved[:i] for i in range(0, len(saved), 7))],
    }
    for message, copies in refused.items():
        for copy in copies:
            with pytest.raises(InputError, match=message):
                generator.restore_state(copy)
    assert generator.save_state() == before


def test_a_cancelled_feed_leaves_the_conversation_as_it_was(model):
    generator, done = Generator(model, threads=1), threading.Event()

    def cancel_until_done():
        while not done.wait(1e-4):
            generator.cancel()

    generator.feed([1, 2, 3])
    before = generator.save_state()
    canceller = threading.Thread(target=cancel_until_done)
    canceller.start()
    with contextlib.ExitStack() as stack, pytest.raises(Cancelled):
        stack.callback(canceller.join)
        stack.callback(done.set)
        for _ in range(1000):
            generator.feed([4] * 500)
            generator.restore_state(before)
    assert generator.save_state() == before


def test_what_a_generator_is_made_of_is_checked(model):
    assert model.generates_text and not Model(sample_model()).generates_text
    assert Generator(model).context == 512
    with pytest.raises(InputError, match="cannot be 513 tokens; this model's longest is 512"):
        Generator(model, context=513)
    with pytest.raises(ModelError, match="no text tables"):
        Generator(sample_model())
