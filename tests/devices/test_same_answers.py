"""A pipeline's answers from C are Python's, on every processor and in a build without text."""

import re

import pytest

from support import pipeline_cases
from support.native_builds import RUNTIME, build, run
from support.targets import CORES, Target, capped

TARGETS = capped("native") | CORES | {"sanitized": Target("portable-fuzzer")}
EXAMPLES = {
    "devices.md": ["c/label.c", "c/embed.c"],
    "mobile.md": ["java/Label.java", "java/Embed.java"],
    "web.md": ["js/label.mjs", "js/embed.mjs"],
}


@pytest.mark.parametrize("name", TARGETS)
def test_pipelines_give_pythons_bytes(name, tmp_path):
    pipeline_cases.prepare(tmp_path)
    TARGETS[name].run("answer", 3, cwd=tmp_path)
    pipeline_cases.check_answers((tmp_path / "answers").read_text())


def test_a_build_without_text_answers_images_and_refuses_text(tmp_path):
    library = build("without-text", "edgeflow_shared")
    program, source = tmp_path / "answer", RUNTIME / "tests/answer.c"
    linking = f"-L{library}", f"-Wl,-rpath,{library}", "-ledgeflow"
    run("cc", source, f"-I{RUNTIME / 'include'}", *linking, "-o", program)
    images = [isinstance(sample, str) for _, sample, _ in pipeline_cases.cases()].index(True)
    pipeline_cases.prepare(tmp_path, images + 1)
    assert "with EDGEFLOW_TEXT" in run(program, 1, cwd=tmp_path, status=2)
    pipeline_cases.check_answers((tmp_path / "answers").read_text(), images)


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_manual_shows_the_examples_and_each_is_under_15_lines(page):
    manual = (RUNTIME.parent / "docs" / page).read_text()
    shown = re.findall(r"^```\w+\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)
    for name in EXAMPLES[page]:
        source = (RUNTIME / "examples" / name).read_text()
        assert source in shown and len(source.splitlines()) < 15, name
