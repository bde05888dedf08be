"""Generator in Node and in Chromium."""

import json
import shutil
from pathlib import Path

import pytest

import edgeflow as ef
from support import conversations, small_models
from support.browser import serving

HERE = Path(__file__).parent
PIECES = [1, 37, 1000]
IN_NODE = """
import { readFile } from "node:fs/promises";
import { Generator } from "./src/index.js";
import { converse } from "./converse.mjs";
console.log(JSON.stringify(await converse(Generator, readFile, Number(process.argv[2]))));
"""
IN_A_PAGE = """async (piece) => {
  const { Generator } = await import("./src/index.js");
  const { converse } = await import("./converse.mjs");
  const read = async (name) => (await fetch(name)).arrayBuffer();
  return JSON.stringify(await converse(Generator, read, piece));
}"""


def test_the_interface(node, tmp_path):
    (tmp_path / "endless.eflow").write_bytes(conversations.endless_model())
    ef.convert(small_models.affine(), tmp_path / "affine.eflow")
    assert "# fail 0" in node("--test-reporter=tap", HERE / "generator.test.mjs", cwd=tmp_path)


@pytest.fixture
def site(site):
    shutil.copy(HERE / "converse.mjs", site)
    (site / "main.mjs").write_text(IN_NODE)
    return site


def differences(printed, site, family, quantize):
    for name, contents in json.loads(printed).items():
        (site / name).write_bytes(bytes(contents))
    return conversations.differences(site, family, quantize)


@pytest.mark.parametrize(("family", "quantize"), conversations.MODELS)
def test_a_conversation_has_the_same_bytes_in_node(node, site, family, quantize):
    conversations.prepare(site, family, quantize)
    for piece in PIECES:
        assert differences(node("main.mjs", piece, cwd=site), site, family, quantize) == [], piece


@pytest.mark.parametrize(("family", "quantize"), conversations.MODELS)
def test_a_conversation_has_the_same_bytes_in_chromium(phone, site, family, quantize):
    conversations.prepare(site, family, quantize)
    with serving(site) as url:
        phone.goto(url)
        for piece in PIECES:
            printed = phone.evaluate(IN_A_PAGE, piece)
            assert differences(printed, site, family, quantize) == [], piece
