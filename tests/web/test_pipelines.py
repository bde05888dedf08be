"""Pipeline in Node and in browsers."""

import shutil
from pathlib import Path

import pytest

from support import pipeline_cases
from support.native_builds import RUNTIME
from support.pipeline_models import write_toy_models

HERE = Path(__file__).parent
IN_NODE = """
import { readFile } from "node:fs/promises";
import { Pipeline } from "edgeflow";
import { answer } from "./answer.mjs";
console.log(await answer(Pipeline, readFile));
"""
IN_A_PAGE = """async () => {
  const { Pipeline } = await import("./src/index.js");
  const { answer } = await import("./answer.mjs");
  return answer(Pipeline, async (name) => (await fetch(name)).arrayBuffer());
}"""


def test_the_interface_in_node(node, tmp_path):
    write_toy_models(tmp_path)
    assert "# fail 0" in node("--test-reporter=tap", HERE / "pipeline.test.mjs", cwd=tmp_path)


def test_the_interface_in_a_page(page, site):
    write_toy_models(site)
    page.passes("pipeline.test.mjs")


@pytest.fixture
def cases_site(site):
    pipeline_cases.prepare(site)
    return site


def test_pipelines_give_pythons_bytes_in_node(node, cases_site):
    (cases_site / "main.mjs").write_text(IN_NODE)
    pipeline_cases.check_answers(node("main.mjs", cwd=cases_site))


def test_pipelines_give_pythons_bytes_in_a_page(page, cases_site):
    pipeline_cases.check_answers(page.evaluate(IN_A_PAGE).decode())


def test_the_examples_give_pythons_label_and_embedding(node, site):
    shutil.copytree(RUNTIME / "examples/js", site, dirs_exist_ok=True)
    classifier, frame, encoder = pipeline_cases.prepare_examples(site)
    with frame.open("rb") as pixels:
        label = node("label.mjs", classifier, cwd=site, stdin=pixels)
    embedding = node("embed.mjs", encoder, pipeline_cases.SENTENCE, cwd=site)
    pipeline_cases.check_examples(label, embedding)
