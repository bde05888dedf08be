"""OpenAI's routes through its own client, against servers on a free port of 127.0.0.1."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import openai
import pytest

import edgeflow as ef
from support import small_models
from support.conversations import endless_model, tiny_model
from support.openai_server import openai_server

HELLO = [{"role": "user", "content": "Hello"}]
SAMPLING = {"max_tokens": 20, "temperature": 1.5, "top_p": 0.9, "seed": 5}
CHATS = "/v1/chat/completions"
# The client warns of any use of /v1/completions.
pytestmark = pytest.mark.filterwarnings("ignore:^deprecated$:DeprecationWarning")


@contextmanager
def serving(folder, model, **limits):
    (folder / "lm.eflow").write_bytes(model)
    ef.convert(small_models.affine(), folder / "affine.eflow")
    paths = [str(folder / "lm.eflow"), str(folder / "affine.eflow")]
    with openai_server(paths, **limits) as server:
        server.endpoint = server.models["lm"]
        server.chat = lambda messages=HELLO, **fields: server.client.chat.completions.create(
            **{"model": "lm", "messages": messages, **fields}
        )
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("models"), tiny_model(), workers=2) as server:
        yield server


def expected(messages=HELLO, model=None, **options):
    return "".join(ef.Generator(model or tiny_model(), 1).chat(messages, **options))


def text_of(completion):
    return completion.choices[0].message.content


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_chat_gives_the_generators_text_with_its_usage(server):
    extras = {"top_k": 50, "min_p": 0.02, "repetition_penalty": 1.3}
    completion = server.chat(**SAMPLING, extra_body=extras)
    assert text_of(completion) == expected(**SAMPLING, **extras) != expected(**SAMPLING)
    assert (completion.object, completion.model) == ("chat.completion", "lm")
    assert completion.choices[0].finish_reason == "length"
    # Three special tokens, and a token for each byte.
    prompt, usage = 3 + len("user\nHello" + "\n" + "assistant\n"), completion.usage
    assert (usage.prompt_tokens, usage.completion_tokens) == (prompt, 20)
    assert usage.total_tokens == prompt + 20
    type(completion).model_validate(completion.to_dict())


def test_a_streamed_chat_gives_the_same_text(server):
    *chunks, last = server.chat(**SAMPLING, stream=True, stream_options={"include_usage": True})
    choices = [chunk.choices[0] for chunk in chunks]
    assert len(chunks) > 5 and "".join(x.delta.content for x in choices) == expected(**SAMPLING)
    assert [x.delta.role for x in choices] == ["assistant"] + [None] * (len(chunks) - 1)
    assert [x.finish_reason for x in choices] == [None] * (len(chunks) - 1) + ["length"]
    assert (last.choices, last.usage.completion_tokens) == ([], 20)
    assert {chunk.id for chunk in chunks} == {last.id}

    raw = server.http.post(CHATS, json={"model": "lm", "messages": HELLO, "stream": True})
    assert raw.headers["content-type"].startswith("text/event-stream")
    assert raw.text.endswith("\n\ndata: [DONE]\n\n") and '"usage"' not in raw.text


def test_a_text_is_completed_up_to_a_stop_string(server):
    options = {"temperature": 1.5, "seed": 5}
    text = "".join(ef.Generator(tiny_model(), 1).generate("Once", max_tokens=16, **options))
    create = server.client.completions.create
    (choice,) = create(model="lm", prompt="Once", **options).choices
    assert (choice.text, choice.finish_reason) == (text, "length")

    letter = next(c for c in text if c.isascii() and c.isalpha())
    chunks = list(create(model="lm", prompt=["Once"], stop=letter, stream=True, **options))
    assert "".join(chunk.choices[0].text for chunk in chunks) == text.partition(letter)[0]
    assert chunks[-1].choices[0].finish_reason == "stop"


def test_content_may_be_parts_and_fields_may_ask_for_nothing(server):
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    given = [{"role": "developer", "content": "Rhyme."}, {"role": "user", "content": parts}]
    meant = [{"role": "system", "content": "Rhyme."}, {"role": "user", "content": "One\nTwo"}]
    idle = {"n": 1, "presence_penalty": 0.0, "logprobs": False, "user": "ada", "audio": None}
    completion = server.chat(given, max_completion_tokens=9, temperature=1, seed=-1, **idle)
    assert text_of(completion) == expected(meant, max_tokens=9, temperature=1, seed=2**64 - 1)


def test_without_a_seed_each_reply_is_its_own(server):
    assert len({text_of(server.chat(max_tokens=30, temperature=2)) for _ in range(4)}) > 1


def test_two_conversations_that_take_turns_both_keep_their_caches(server):
    chats = [[{"role": "user", "content": letter * 60}] for letter in "xy"]
    lengths = [0, 0]
    for _ in range(3):
        for index, messages in enumerate(chats):
            completion = server.chat(messages, max_tokens=5)
            assert completion.usage.prompt_tokens_details.cached_tokens >= lengths[index]
            lengths[index] = completion.usage.prompt_tokens
            messages += [completion.choices[0].message, {"role": "user", "content": "More"}]


def test_requests_side_by_side_get_their_own_replies(server):
    def ask(seed):
        return text_of(server.chat(**SAMPLING | {"seed": seed}))

    with ThreadPoolExecutor(6) as threads:
        texts = list(threads.map(ask, range(12)))
    assert texts == [expected(**SAMPLING | {"seed": seed}) for seed in range(12)]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "param", "message"),
    [
        ({"n": 2}, "n", "supported only as 1"),
        ({"frequency_penalty": 0.5}, "frequency_penalty", "supported only as 0"),
        ({"tools": [{"type": "function"}]}, "tools", "supported only as []"),
        ({"response_format": {"type": "json_object"}}, "response_format", "text"),
        ({"temprature": 1}, "temprature", "is not supported"),
        ({"temperature": "hot"}, "temperature", "must be a number"),
        ({"max_tokens": True}, "max_tokens", "must be a whole number"),
        ({"max_tokens": 1, "max_completion_tokens": 2}, "max_completion_tokens", "differs"),
        ({"stop": [1]}, "stop", "a list of strings"),
        ({"messages": None}, "messages", "is required"),
        ({"messages": ["Hello"]}, "messages[0]", "must be an object"),
        ({"messages": [{"role": "tool", "content": "1"}]}, "messages[0].role", "one of"),
        ({"messages": [HELLO[0] | {"name": "Ada"}]}, "messages[0].name", "not supported"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "messages[0].content[0].type",
            "text",
        ),
        ({"model": "affine"}, "model", "not a language model"),
        ({"messages": [{"role": "user", "content": "a" * 600}]}, None, "512"),
        ({"messages": [{"role": "user", "content": "\ud800"}]}, None, "surrogate"),
        ({"top_p": 2}, None, "top_p"),
        ({"temperature": 10**400}, None, "temperature"),
        ({"max_tokens": -1}, None, "max_tokens"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused(server, fields, param, message, stream):
    body = {"model": "lm", "messages": HELLO, "stream": stream} | fields
    reply = server.http.post(CHATS, content=json.dumps(body))
    error = reply.json()["error"]
    assert (reply.status_code, error["type"]) == (400, "invalid_request_error")
    assert error["param"] == param and message in error["message"]


def test_the_client_understands_errors(server):
    with pytest.raises(openai.NotFoundError) as raised:
        server.chat(model="other")
    assert raised.value.code == "model_not_found"
    with pytest.raises(openai.BadRequestError, match="logprobs"):
        server.client.completions.create(model="lm", prompt="Once", logprobs=0)
    assert "JSON" in server.http.post(CHATS, content="{").json()["error"]["message"]
    assert server.http.get(CHATS).json()["error"]["message"] == "Method Not Allowed"


def test_openais_models_and_tensorflows_share_their_routes(server):
    assert [model.id for model in server.client.models.list()] == ["lm"]
    assert server.client.models.retrieve("lm").id == "lm"
    assert "model_version_status" in server.http.get("/v1/models/lm").json()
    assert list(server.http.get("/v1/models/affine").json()) == ["model_version_status"]
    refused = server.http.post("/v1/models/lm:predict", json={"inputs": [1]})
    assert refused.status_code == 400 and CHATS in refused.json()["error"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_the_worker(tmp_path, stream):
    with serving(tmp_path, endless_model(), workers=1, context=200_000) as server:
        if stream:
            with server.chat(stream=True) as chunks:
                next(chunks)
        else:
            with pytest.raises(openai.APITimeoutError):
                server.chat(timeout=0.5)
        assert server.chat(max_tokens=2, timeout=20).usage.completion_tokens == 2
        wait_until(lambda: server.endpoint.statuses == {499: 1, 200: 1})


def test_the_timeout_bounds_a_whole_reply_but_a_streams_pieces(tmp_path):
    with serving(tmp_path, endless_model(), workers=1, context=200_000, timeout=1) as server:
        with pytest.raises(openai.InternalServerError, match="no result in 1 seconds"):
            server.chat()
        with server.chat(stream=True) as chunks:
            deadline = time.monotonic() + 2.5
            while time.monotonic() < deadline:
                assert next(chunks).choices[0].finish_reason is None


def test_a_full_queue_is_refused(tmp_path):
    with (
        serving(tmp_path, endless_model(), workers=1, context=200_000, queue_length=1) as server,
        ThreadPoolExecutor(1) as threads,
    ):
        with server.chat(stream=True):
            waiting = threads.submit(server.chat, max_tokens=2)
            wait_until(lambda: server.endpoint.scheduler.waiting)
            with pytest.raises(openai.InternalServerError, match="the queue is full"):
                server.chat()
        assert waiting.result().usage.completion_tokens == 2


def test_an_error_within_a_stream_reaches_the_client(tmp_path):
    with serving(tmp_path, endless_model(), reply_bytes=50) as server:
        chunks = server.chat(stream=True)
        with pytest.raises(openai.APIError, match="over the limit of 50 bytes"):
            list(chunks)


def test_a_changed_file_answers_later_requests(tmp_path):
    with serving(tmp_path, tiny_model(), reload_interval=0.02) as server:
        before = text_of(server.chat(**SAMPLING))
        (tmp_path / "lm.eflow").write_bytes(tiny_model("gpt2"))
        wait_until(lambda: server.endpoint.model.reloads["ok"])
        after = text_of(server.chat(**SAMPLING))
    assert before != after == expected(model=tiny_model("gpt2"), **SAMPLING)
