"""What a request or a connection can cost. Servers listen on a free port of 127.0.0.1."""

import gzip
import json
import socket
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
import uvicorn
from onnx import helper
from starlette.testclient import TestClient

import edgeflow as ef
from edgeflow.serving import Limits, replies
from edgeflow.serving.application import Application
from support import small_models as models


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """The model "ones" gives as many ones as it is asked for."""
    folder = tmp_path_factory.mktemp("models")
    expand = helper.make_node("Expand", ["one", "count"], ["y"])
    sources = {
        "ones": models.model_of(
            [expand], {"count": ("i8", [1])}, {"y": ("f4", ["n"])}, {"one": np.ones(1, "f4")}
        ),
        "lookup": models.lookup(),
        "count": models.count_to_ten(),
    }
    return [str(ef.convert(x, folder / f"{name}.eflow").path) for name, x in sources.items()]


def ones(count, binary=True):
    tensor = {"name": "count", "datatype": "INT64", "shape": [1], "data": [count]}
    return {"inputs": [tensor], "parameters": {"binary_data_output": binary}}


@pytest.fixture
def client(paths):
    limits = Limits(workers=1, memory_bytes=4_000_000, reply_bytes=1_000_000)
    with closing(Application(paths, limits)) as application:
        yield TestClient(application.routes)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (ones(100_000_000), "a run may take 4000000 bytes"),
        (ones(300_000), "the reply would be about 1200000 bytes"),
        (ones(100_000, binary=False), "the reply would be"),
    ],
)
def test_a_small_request_cannot_ask_for_much_memory(client, body, message):
    reply = client.post("/v2/models/ones/infer", json=body)
    assert reply.status_code == 413 and message in reply.json()["error"]
    assert client.post("/v2/models/ones/infer", json=ones(2, False)).status_code == 200


def test_earlier_runs_do_not_use_up_the_memory_of_later_ones(paths):
    with closing(Application(paths, Limits(workers=1, memory_bytes=4_000_000))) as application:
        for count in range(100_000, 900_001, 100_000):
            reply = TestClient(application.routes).post("/v2/models/ones/infer", json=ones(count))
            assert reply.status_code == 200


@pytest.mark.parametrize(("rows", "status"), [(2, 200), (5_000_000, 413)])
def test_an_empty_input_may_have_only_so_many_rows(client, rows, status):
    tensor = {"datatype": "INT64", "shape": [rows, 0], "data": []}
    body = {"inputs": [tensor | {"name": "ids"}, tensor | {"name": "mask"}]}
    assert client.post("/v2/models/lookup/infer", json=body).status_code == status


def test_json_that_would_swell_when_parsed_is_refused(client):
    body = gzip.compress(json.dumps({"inputs": [[]] * 100_000}).encode())
    headers = {"Content-Encoding": "gzip"}
    reply = client.post("/v1/models/ones:predict", content=body, headers=headers)
    assert reply.status_code == 413 and "to parse" in reply.json()["error"]


@pytest.mark.parametrize("shape", [(), (0,), (7,), (7, 0), (5, 2), (2, 9), (3, 2, 5)])
def test_an_array_written_in_slices_is_the_same_json(monkeypatch, shape):
    monkeypatch.setattr(replies, "_MOST_VALUES_IN_A_SLICE", 4)
    array = np.random.default_rng(0).random(shape)
    assert json.loads(replies.to_json({"y": [array, None]})) == {"y": [array.tolist(), None]}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def listening(paths, patience, **limits):
    """Yields the application, and a function that opens a connection and sends some bytes."""
    with ExitStack() as stack:
        application = stack.enter_context(closing(Application(paths, Limits(workers=1, **limits))))
        application.connections.patience = patience
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        protocol = application.connections.protocol()
        server = uvicorn.Server(uvicorn.Config(application.routes, http=protocol, log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]])
        address = listener.getsockname()
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)

        def connect(sent=b""):
            connection = stack.enter_context(socket.create_connection(address, timeout=60))
            connection.sendall(sent)
            return connection

        yield application, connect


def post(path, content):
    body = json.dumps(content)
    return f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def status_of(connection):
    return int(connection.recv(12).split()[1])


def bytes_until_closed(connection):
    return len(connection.makefile("rb").read())


def test_idle_and_half_sent_connections_are_closed(paths):
    with listening(paths, patience=0.3) as (_, connect):
        assert bytes_until_closed(connect()) == 0
        assert bytes_until_closed(connect(b"POST /v1/mod")) == 0


def test_a_request_that_is_running_outlives_the_wait_for_headers(paths):
    with listening(paths, patience=0.5, timeout=1) as (_, connect):
        assert status_of(connect(post("/v1/models/count:predict", {"inputs": 0}))) == 504


def test_an_unread_reply_is_dropped(paths):
    with listening(paths, patience=0.5) as (application, connect):
        connection = connect(post("/v2/models/ones/infer", ones(10_000_000)))
        assert status_of(connection) == 200
        until(lambda: not application.connections._open)
        assert bytes_until_closed(connection) < 40_000_000


def test_unread_replies_count_against_a_limit(paths):
    request = post("/v2/models/ones/infer", ones(10_000_000))
    with listening(paths, patience=60, reply_bytes=40_000_000) as (application, connect):
        stalled = []
        for status in (200, 200, 503):
            stalled.append(connect(request))
            assert status_of(stalled[-1]) == status
        stalled[0].close()
        until(lambda: application.connections.unread_bytes < 40_000_000)
        assert status_of(connect(request)) == 200


def test_a_run_stops_when_its_client_leaves(paths):
    with listening(paths, patience=600, timeout=600) as (application, connect):
        endless = connect(post("/v1/models/count:predict", {"inputs": 0}))
        until(lambda: application.models["count"].scheduler.runs)
        endless.close()
        assert status_of(connect(post("/v1/models/count:predict", {"inputs": 4}))) == 200


def test_an_idle_connection_makes_way_when_descriptors_run_short(paths, monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (4, 4))
    with listening(paths, patience=600) as (_, connect):
        oldest, _ = connect(), connect()
        assert status_of(connect(post("/v2/models/ones/infer", ones(1)))) == 200
        assert bytes_until_closed(oldest) == 0
