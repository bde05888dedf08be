"""When a model gets workers, and when they end."""

import json

import pytest

from support.device_models import cnn_model

LOAD = """async () => {
  const { Interpreter } = await import("./src/index.js");
  const models = [];
  for (const threads of [undefined, 1, 3]) {
    models.push(await Interpreter.load("cnn.eflow", { threads, sameBits: true }));
  }
  const usual = Math.min(navigator.hardwareConcurrency, 4);
  return JSON.stringify([usual, models.map((model) => model.selfTest() && model.threads)]);
}"""
IN_A_WORKER = """async () => {
  const worker = new Worker("caller.js", { type: "module" });
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = (error) => reject(new Error(error.message));
  });
}"""


@pytest.fixture
def site(site):
    (site / "cnn.eflow").write_bytes(cnn_model(self_test=True, side=130))
    return site


def fetched_modules(page):
    return [path for path in page.requests if path.endswith(".wasm")]


def test_an_isolated_page_gets_threads_from_one_download(page):
    usual, threads = json.loads(page.evaluate(LOAD))
    assert threads == [usual, 1, 3] and len(fetched_modules(page)) == 1


def test_any_other_page_gets_one_thread_and_fetches_no_worker(page):
    _, threads = json.loads(page.evaluate(LOAD, isolated=False))
    assert threads == [1, 1, 1] and len(fetched_modules(page)) == 1
    assert "/src/worker.js" not in page.requests


def test_a_model_in_a_worker_gets_threads_too(page, site):
    (site / "caller.js").write_text(f"({LOAD})().then(postMessage, reportError);")
    usual, threads = json.loads(page.evaluate(IN_A_WORKER))
    assert threads == [usual, 1, 3]


def test_workers_that_cannot_start_are_an_error_only_if_they_were_asked_for(page, site):
    (site / "src/worker.js").unlink()
    script = """async () => {
      const { Interpreter } = await import("./src/index.js");
      const { threads } = await Interpreter.load("cnn.eflow");
      return Interpreter.load("cnn.eflow", { threads: 2 }).catch((error) => `${threads} ${error}`);
    }"""
    assert page.evaluate(script).startswith(b"1 Error: cannot start a thread")


def test_the_life_of_workers_in_node(node, site):
    assert "# fail 0" in node("--expose-gc", "--test-reporter=tap", "threads.test.mjs", cwd=site)
