"""Generator in Node and in browsers."""

import json
from pathlib import Path

import pytest

import edgeflow as ef
from support import conversations, small_models

HERE = Path(__file__).parent
PIECES = [1, 37, 1000]
IN_NODE = """
import { readFile } from "node:fs/promises";
import { Generator } from "./src/index.js";
import { converse } from "./converse.mjs";
console.log(JSON.stringify(await converse(Generator, readFile, Number(process.argv[2]))));
"""
IN_A_PAGE = """async (pieces) => {
  const { Generator } = await import("./src/index.js");
  const { converse } = await import("./converse.mjs");
  const read = async (name) => (await fetch(name)).arrayBuffer();
  const all = [];
  for (const piece of pieces) all.push(await converse(Generator, read, piece));
  return JSON.stringify(all);
}"""


@pytest.fixture
def interface_models(site):
    (site / "endless.eflow").write_bytes(conversations.endless_model())
    ef.convert(small_models.affine(), site / "affine.eflow")


def test_the_interface_in_node(node, site, interface_models):
    assert "# fail 0" in node("--test-reporter=tap", HERE / "generator.test.mjs", cwd=site)


def test_the_interface_in_a_page(page, interface_models):
    page.passes("generator.test.mjs")


def differences(files, site, family, quantize):
    for name, contents in files.items():
        (site / name).write_bytes(bytes(contents))
    return conversations.differences(site, family, quantize)


@pytest.mark.parametrize(("family", "quantize"), conversations.MODELS)
def test_a_conversation_has_the_same_bytes_in_node(node, site, family, quantize):
    conversations.prepare(site, family, quantize)
    (site / "main.mjs").write_text(IN_NODE)
    for piece in PIECES:
        files = json.loads(node("main.mjs", piece, cwd=site))
        assert differences(files, site, family, quantize) == [], piece


@pytest.mark.parametrize(("family", "quantize"), conversations.MODELS)
def test_a_conversation_has_the_same_bytes_in_a_page(page, site, family, quantize):
    conversations.prepare(site, family, quantize)
    for piece, files in zip(PIECES, json.loads(page.evaluate(IN_A_PAGE, PIECES)), strict=True):
        assert differences(files, site, family, quantize) == [], piece
