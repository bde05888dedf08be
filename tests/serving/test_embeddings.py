"""OpenAI's route for embeddings through its own client."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest

import edgeflow as ef
from edgeflow_converter.pipelines.pooling import Embedding
from edgeflow_converter.pipelines.text import TextSteps
from support import small_models
from support.openai_server import openai_server
from support.text_pipelines import keras_form, lookup, pipeline_file

TABLE = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    before = TextSteps(keras_form(["a", "b", "c"], 3).to_str(), 3)
    (folder / "words.eflow").write_bytes(pipeline_file(lookup(TABLE), before, Embedding(("max",))))
    ef.convert(small_models.affine(), folder / "affine.eflow")
    return [str(folder / "words.eflow"), str(folder / "affine.eflow")]


@pytest.fixture(scope="module")
def server(paths):
    with openai_server(paths, workers=2) as server:
        yield server


def embed(server, texts, **fields):
    return server.client.embeddings.create(**{"model": "words", "input": texts, **fields})


# Unless it is told a format, the client asks for base64 and decodes it.
@pytest.mark.parametrize("fields", [{}, {"encoding_format": "float", "dimensions": 8, "user": "u"}])
def test_each_text_gets_its_embedding_and_its_truncation_is_reported(server, fields):
    reply = embed(server, ["a b", "c c c a b"], **fields)
    assert [x.embedding for x in reply.data] == [TABLE[2:4].max(0).tolist(), TABLE[4].tolist()]
    assert [(x.index, x.truncated_tokens) for x in reply.data] == [(0, 0), (1, 2)]
    usage = reply.usage
    assert (usage.prompt_tokens, usage.total_tokens, usage.truncated_tokens) == (5, 5, 2)
    assert (reply.object, reply.model) == ("list", "words")


def test_requests_at_the_same_time_get_their_own_embeddings(server):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda text: embed(server, text), "abc" * 5))
    assert [x.data[0].embedding for x in replies] == TABLE[2:].tolist() * 5


def test_the_model_is_listed_and_still_takes_tensors(server):
    assert [model.id for model in server.client.models.list()] == ["words"]
    assert server.client.models.retrieve("words").id == "words"
    reply = server.http.post("/v1/models/words:predict", json={"instances": [[2]]})
    np.testing.assert_array_equal(reply.json()["predictions"], [[TABLE[2]]])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dimensions": 4}, '"dimensions" is supported only as 8'),
        ({"encoding_format": "int8"}, 'must be "float" or "base64"'),
        ({"input": [1, 2]}, "must be a string or a list of strings"),
        ({"input": []}, "from 1 to 2048 texts"),
        ({"input": ["a"] * 2049}, "from 1 to 2048 texts"),
        ({"input": " "}, "gives no tokens"),
        ({"extra_body": {"task": "query"}}, '"task" is not supported'),
        ({"model": "affine"}, "has no pipeline from text to embeddings"),
    ],
)
def test_what_cannot_be_honoured_is_refused(server, fields, message):
    with pytest.raises(openai.BadRequestError) as raised:
        embed(server, "a", **fields)
    assert message in raised.value.body["message"]


def test_half_a_surrogate_pair_and_an_unknown_model_are_refused(server):
    reply = server.http.post("/v1/embeddings", content=rb'{"model": "words", "input": "\ud800"}')
    assert reply.status_code == 400 and "surrogate" in reply.json()["error"]["message"]
    with pytest.raises(openai.NotFoundError, match='no model "other"'):
        embed(server, "a", model="other")


def test_the_limits_on_a_reply_and_on_memory_apply(paths):
    with openai_server(paths, workers=1, reply_bytes=1000, memory_bytes=2_000_000) as server:
        for texts, message in (
            (["a"] * 40, "the reply would be"),
            ("a " * 500_000, "a run may take"),
        ):
            with pytest.raises(openai.APIStatusError, match=f"413.*{message}"):
                embed(server, texts)
        assert embed(server, "a").data[0].embedding == TABLE[2].tolist()
