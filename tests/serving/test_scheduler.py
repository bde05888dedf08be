import threading
import time

import numpy as np
from onnx import helper
from starlette.testclient import TestClient

import edgeflow as ef
from edgeflow.serving import Limits
from edgeflow.serving.application import Application
from edgeflow.serving.models import Version
from edgeflow.serving.scheduler import Job, Scheduler
from support import small_models as models


def run_as_one_burst(tmp_path, source, requests, **limits):
    """All wait in the queue before the one worker takes any."""
    version = Version(ef.convert(source, tmp_path / "m.eflow").path, 1, Limits())
    scheduler = Scheduler(Limits(workers=1, **limits))
    jobs = [Job(version, "main", feeds) for feeds in requests]
    try:
        with scheduler._changed:
            for job in jobs:
                scheduler.submit(job)
    finally:
        scheduler.close()
    return [job.result for job in jobs], scheduler.runs


def tokens(*ids):
    return {"ids": np.array([ids]), "mask": np.ones((1, len(ids)), np.int64)}


def test_waiting_requests_share_runs_and_get_the_bytes_that_they_would_alone(tmp_path):
    images = np.split(models.images(8), [1, 4, 5, 6])
    results, runs = run_as_one_burst(
        tmp_path, models.cnn(), [{"image": x} for x in images], batch_rows=4
    )
    alone = ef.Interpreter(tmp_path / "m.eflow")
    assert runs == 2
    assert [y.result()["scores"].tobytes() for y in results] == [alone(x).tobytes() for x in images]


def test_a_bad_request_in_a_batch_fails_alone(tmp_path):
    results, _ = run_as_one_burst(
        tmp_path, models.lookup(), [tokens(1), tokens(99), tokens(1, 2), tokens(3)]
    )
    assert results[1].exception().status == 400
    assert [results[i].result()["total"].tolist() for i in (0, 2, 3)] == [
        [[2, 3]],
        [[6, 8]],
        [[6, 7]],
    ]


def test_rows_that_depend_on_each_other_are_never_joined(tmp_path):
    rows = ("f4", ["batch", 1])
    source = models.model_of(
        [helper.make_node("Softmax", ["x"], ["y"], axis=0)], {"x": rows}, {"y": rows}
    )
    results, runs = run_as_one_burst(tmp_path, source, [{"x": np.ones((1, 1), "f4")}] * 3)
    assert (runs, [y.result()["y"].item() for y in results]) == (3, [1, 1, 1])


def test_behind_a_busy_worker_and_a_full_queue_a_client_is_told_to_retry(tmp_path):
    path = ef.convert(models.count_to_ten(), tmp_path / "m.eflow").path
    application = Application([str(path)], Limits(workers=1, queue_length=1))
    endpoint = application.models["m"]
    jobs = [Job(endpoint.model.version, "main", {"step": np.zeros((), "f4")}) for _ in range(2)]
    try:
        endpoint.scheduler.submit(jobs[0])
        while endpoint.scheduler.waiting:
            time.sleep(0.01)
        endpoint.scheduler.submit(jobs[1])
        reply = TestClient(application.routes).post("/v1/models/m:predict", json={"inputs": 4})
    finally:
        for job in reversed(jobs):
            endpoint.scheduler.abandon(job)
        application.close()
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")


def test_a_run_that_never_ends_is_stopped_and_frees_its_worker(tmp_path):
    before = set(threading.enumerate())
    path = ef.convert(models.count_to_ten(), tmp_path / "m.eflow").path
    application = Application([str(path)], Limits(workers=1, timeout=1))
    with TestClient(application.routes) as client:
        assert client.post("/v1/models/m:predict", json={"inputs": 0}).status_code == 504
        assert client.post("/v1/models/m:predict", json={"inputs": 4}).json() == {"outputs": 12}
    application.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
    assert set(threading.enumerate()) <= before
