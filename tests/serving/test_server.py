"""Against a real `edgeflow serve`, on a free port of the loopback interface."""

import gzip
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

import edgeflow as ef
from edgeflow.serving import Limits, serve
from support import small_models as models

PREDICT = "/v1/models/affine:predict"


@contextmanager
def serving(folder, *options):
    ef.convert(models.affine(), folder / "affine.eflow")
    ef.convert(models.lookup(), folder / "lookup.eflow")
    ef.convert(models.accumulator(), folder / "sum.eflow", state={"before": "after"})
    command = [sys.executable, "-m", "edgeflow.cli", "serve", *sorted(folder.glob("*.eflow"))]
    with subprocess.Popen(
        [*command, "--port", "0", *options], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield SimpleNamespace(process=process, http=client, port=client.base_url.port)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("models"), "--max-body", "0.1") as server:
        yield server


def test_predict_answers_rows_with_rows_and_columns_with_columns(server):
    def predict(path, **body):
        return server.http.post(path, json=body).json()

    assert predict(PREDICT, instances=[[1, 2, 3]]) == {"predictions": [[3, 5, 7]]}
    assert predict(PREDICT, inputs={"x": [[0, 0, 0.5]]}, signature_name="serving_default") == {
        "outputs": [[1, 1, 2]]
    }
    path = "/v1/models/lookup/versions/1:predict"
    rows = [{"ids": [1], "mask": [1]}, {"ids": [4], "mask": [0]}]
    assert predict(path, instances=rows)["predictions"] == [
        {"vectors": [[2, 3]], "total": [2, 3]},
        {"vectors": [[0, 0]], "total": [0, 0]},
    ]
    assert predict(path, inputs={"ids": [[1, 2]], "mask": [[1, 1]]})["outputs"]["total"] == [[6, 8]]
    assert (
        server.http.post(PREDICT, content='{"inputs": [[NaN, Infinity, 0]]}').text
        == '{"outputs":[[NaN,Infinity,1.0]]}'
    )


def test_status_and_metadata_have_tensorflow_servings_form(server):
    (status,) = server.http.get("/v1/models/affine").json()["model_version_status"]
    assert (status["version"], status["state"]) == ("1", "AVAILABLE")
    metadata = server.http.get("/v1/models/affine/metadata").json()["metadata"]
    x = metadata["signature_def"]["signature_def"]["serving_default"]["inputs"]["x"]
    assert (x["dtype"], [d["size"] for d in x["tensor_shape"]["dim"]]) == ("DT_FLOAT", ["-1", "3"])


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_tritons_client_works(server, binary, compression):
    triton = pytest.importorskip("tritonclient.http")
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("lookup") and not client.is_model_ready("other")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        described = client.get_model_metadata("lookup")["inputs"][0]
        assert described == {"name": "ids", "datatype": "INT64", "shape": [-1, -1]}
        configuration = client.get_model_config("lookup", "1")
        assert configuration["max_batch_size"] == 0
        assert configuration["input"][0] == {
            "name": "ids",
            "data_type": "TYPE_INT64",
            "dims": [-1, -1],
        }
        ids = np.array([[1, 9, 0]])
        inputs = [
            triton.InferInput(name, [1, 3], "INT64").set_data_from_numpy(array, binary)
            for name, array in (("mask", np.ones_like(ids)), ("ids", ids))
        ]
        everything = client.infer(
            "lookup", inputs, request_id="é", request_compression_algorithm=compression
        )
        np.testing.assert_array_equal(everything.as_numpy("vectors"), models.TABLE[ids])
        assert everything.get_response()["id"] == "é"
        one = client.infer("lookup", inputs, outputs=[triton.InferRequestedOutput("total", binary)])
        assert (one.as_numpy("total").tolist(), one.as_numpy("vectors")) == ([[20, 23]], None)


def test_nan_and_infinity_are_valid_json_that_tritons_client_reads(server):
    triton = pytest.importorskip("tritonclient.http")
    row = np.float32([[np.nan, np.inf, -np.inf]])
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        x = triton.InferInput("x", [1, 3], "FP32").set_data_from_numpy(row)
        result = client.infer("affine", [x], outputs=[triton.InferRequestedOutput("y", False)])
    assert result.get_output("y")["data"] == ["NaN", "Infinity", "-Infinity"]
    np.testing.assert_array_equal(result.as_numpy("y"), row)


def infer(**changes):
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1, 2, 3]} | changes
    return "/v2/models/affine/infer", {"json": {"inputs": [tensor]}}


@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        ((PREDICT, {"content": "{"}), 400, "JSON"),
        ((PREDICT, {"content": "[" * 5000}), 400, "JSON"),
        ((PREDICT, {"content": b"\xff\xfe\xfd"}), 400, "JSON"),
        ((PREDICT, {"json": [1]}), 400, "object"),
        ((PREDICT, {"json": {}}), 400, "instances"),
        ((PREDICT, {"json": {"instances": [[1, 2]]}}), 400, "[1, 2]"),
        ((PREDICT, {"json": {"instances": [[1, 2, 3], [1]]}}), 400, "lengths"),
        ((PREDICT, {"json": {"instances": [[1, 2, 3], {"x": 1}]}}), 400, "every instance"),
        ((PREDICT, {"json": {"inputs": [["1", 2, 3]]}}), 400, "numbers"),
        ((PREDICT, {"json": {"inputs": {"z": 1}}}), 400, '"z"'),
        ((PREDICT, {"json": {"inputs": 1, "signature_name": []}}), 400, "signature"),
        (
            ("/v1/models/lookup:predict", {"json": {"inputs": {"ids": [[10]], "mask": [[1]]}}}),
            400,
            "10",
        ),
        (("/v1/models/other:predict", {"json": {}}), 404, "affine"),
        (("/v1/models/affine/versions/7:predict", {"json": {}}), 404, "version 1"),
        (("/nowhere", {}), 404, "Not Found"),
        ((PREDICT, {"content": " " * 100_001}), 413, "100000"),
        ((PREDICT, {"content": [b" " * 50_001] * 2}), 413, "100000"),
        (
            (
                PREDICT,
                {"content": gzip.compress(b" " * 200_000), "headers": {"Content-Encoding": "gzip"}},
            ),
            413,
            "100000",
        ),
        ((PREDICT, {"content": "{}", "headers": {"Content-Encoding": "gzip"}}), 400, "gzip"),
        (infer(datatype="FP64"), 400, "FP32"),
        (infer(shape=[-1, 3]), 400, "sizes"),
        (infer(shape=[2, 3]), 400, "[2, 3]"),
        (infer(name=None), 400, '"x"'),
        (infer(parameters={"binary_data_size": 12}), 400, "0 left"),
        (
            (infer()[0], {"content": "{}", "headers": {"Inference-Header-Content-Length": "9"}}),
            400,
            "within",
        ),
    ],
)
def test_a_bad_request_gets_its_status_and_the_cause(server, call, status, message):
    reply = server.http.post(call[0], **call[1])
    assert reply.status_code == status
    assert message in reply.json()["error"]


def test_a_large_body_within_the_limit_is_answered(server):
    reply = server.http.post(PREDICT, json={"instances": [[1, 2, 3]] * 8000})
    assert reply.json() == {"predictions": [[3, 5, 7]] * 8000}


def test_a_body_that_is_declared_too_large_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
        client.sendall(
            f"POST {PREDICT} HTTP/1.1\r\nHost: x\r\nContent-Length: {10**12}\r\n\r\n".encode()
        )
        assert client.recv(12) == b"HTTP/1.1 413"


def test_a_port_in_use_and_a_missing_package_are_explained(server, tmp_path, monkeypatch):
    paths = [str(ef.convert(models.affine(), tmp_path / "m.eflow").path)]
    options = {"host": "127.0.0.1", "port": server.port, "limits": Limits()}
    with pytest.raises(OSError, match=f"port {server.port}: Address already in use"):
        serve(paths, **options)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(ImportError, match=r"pip install .*uvicorn"):
        serve(paths, **options)


def test_state_never_passes_from_one_request_to_another(server):
    for _ in range(5):
        reply = server.http.post("/v1/models/sum:predict", json={"inputs": [[1, 2, 3]]})
        assert reply.json() == {"outputs": [[2, 4, 6]]}


def metric(server, name):
    lines = server.http.get("/metrics").text.splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith(f"edgeflow_{name} "))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_file_overwritten_in_place_is_reloaded_and_no_request_is_lost(tmp_path):
    new = ef.convert(models.affine(10), tmp_path / "new.bin").path.read_bytes()

    def answers():
        seen = []
        for _ in range(3000):
            seen += server.http.post(PREDICT, json={"inputs": [[1, 1, 1]]}).json()["outputs"]
            if seen[-1] != [3] * 3:
                break
            time.sleep(0.02)
        return seen

    with serving(tmp_path) as server, ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(answers) for _ in range(4)]
        (tmp_path / "affine.eflow").write_bytes(new[:100])
        until(lambda: metric(server, 'reloads_total{model="affine",result="failed"}'))
        assert metric(server, 'model_version{model="affine"}') == 1
        (tmp_path / "affine.eflow").write_bytes(new)
        seen = [client.result() for client in clients]
        assert [each[-1] for each in seen] == [[11] * 3] * 4
        assert metric(server, 'requests_total{model="affine",status="200"}') == sum(map(len, seen))


def test_a_stop_lets_a_request_that_has_begun_finish(tmp_path):
    body = b'{"inputs": [[1, 2, 3]]}'
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\n"
    head += f"Content-Length: {len(body)}\r\n\r\n"

    def stopped_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    with (
        serving(tmp_path) as server,
        socket.create_connection(("127.0.0.1", server.port)) as client,
    ):
        client.sendall(head.encode())
        assert b"100 Continue" in client.recv(1000)
        server.process.send_signal(signal.SIGTERM)
        until(stopped_listening)
        client.sendall(body)
        assert client.makefile("rb").read().endswith(b'{"outputs":[[3.0,5.0,7.0]]}')
        assert server.process.wait(60) == 0
