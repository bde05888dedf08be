// What only Node can check of the interface. test_package.py writes the models.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { Interpreter } from "../../runtime/js/src/index.js";

test("a model loads from a file's URL or from a server", async () => {
  const server = createServer((request, response) => {
    response.writeHead(request.url === "/model" ? 200 : 404).end(readFileSync("affine é.eflow"));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  const url = `http://127.0.0.1:${server.address().port}`;
  try {
    for (const source of [pathToFileURL("affine é.eflow"), `${url}/model`]) {
      assert.deepEqual([...(await Interpreter.load(source)).run({ x: [1, 2, 3] }).y.data], [3, 5, 7]);
    }
    const refusal = { name: "ModelError", message: /other.*404/ };
    await assert.rejects(Interpreter.load(`${url}/other`), refusal);
  } finally {
    server.close();
    server.closeAllConnections();
  }
});

test("runs, and runs that fail, take no more memory as they go on", async () => {
  const model = await Interpreter.load("lookup.eflow");
  const tokens = (id) => ({ data: new BigInt64Array(4096).fill(id), shape: [1, 4096] });
  const [good, bad] = [1n, 99n].map((id) => ({ ids: tokens(id), mask: tokens(1n) }));
  const before = process.memoryUsage.rss();
  for (let i = 0; i < 3000; i++) {
    model.run(good);
    assert.throws(() => model.run(bad), { name: "InputError", message: /99/ });
  }
  // Either kind of run copies 200 MB of inputs in all.
  assert.ok(process.memoryUsage.rss() - before < 150e6);
});

test("trained weights are saved for Python to read", async () => {
  const model = await Interpreter.load("learner.eflow");
  for (let step = 0; step < 3; step++) model.run({ x: [1], y: [8] }, "train");
  writeFileSync("from_javascript.state", model.saveState());
  assert.deepEqual([...model.getState().slope.data], [7]);
});
