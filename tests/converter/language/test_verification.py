"""`verify` compares a language model on text, and says when transformers was not there."""

import json
import sys

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_converter import parity
from edgeflow_converter.importers.engine import Engine
from edgeflow_converter.importers.language.engine import ALL_SCORES
from edgeflow_converter.samples import SampleError
from support.language_models import CONFIGS, VOCABULARY, random_tensors, write_language_model


@pytest.fixture(autouse=True)
def without_transformers(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


def converted(parent, name="llama", quantize=None, **changes):
    folder = write_language_model(parent, name, **changes)
    return folder, ef.convert(folder, parent / "model.eflow", quantize=quantize).path


@pytest.mark.parametrize("mode", [None, "float16", "dynamic", "int4"])
@pytest.mark.parametrize("name", ["gemma2", "gpt2"])
def test_each_mode_passes_and_says_that_the_importer_is_unchecked(tmp_path, name, mode):
    report = ef.verify(*converted(tmp_path, name, mode))
    assert report.passed, report
    assert "transformers is not installed" in report.unchecked[0]
    assert report.text.perplexity_after == pytest.approx(report.text.perplexity_before, rel=0.1)
    assert "perplexity" in str(report)
    assert json.dumps(report.to_dict())


@pytest.mark.parametrize("mode", [None, "dynamic", "int4"])
def test_a_file_with_one_other_matrix_fails(tmp_path, mode):
    tensors = random_tensors(CONFIGS["llama"])
    tensors["model.layers.0.self_attn.o_proj.weight"] *= -1
    _, other = converted(tmp_path / "other", quantize=mode, tensors=tensors)
    report = ef.verify(write_language_model(tmp_path), other)
    assert report.status == "failed" and report.advice


def test_the_figures_are_those_of_their_definitions(tmp_path):
    """Against a reference that gives every token the same probability."""
    folder, path = converted(tmp_path)
    uniform = Engine("uniform", lambda _, feeds: {ALL_SCORES: np.zeros((3, VOCABULARY))})
    report = parity.verify(folder, path, [5, 6, 7], engine=uniform)
    model = ef.Interpreter(path)
    scores = np.array([model([5]), model([6])], np.float64)
    logs = scores - np.logaddexp.reduce(scores, 1, keepdims=True)
    assert (report.samples, report.unchecked, report.passed) == (2, (), False)
    assert report.text.perplexity_before == pytest.approx(VOCABULARY)
    assert report.text.perplexity_after == pytest.approx(np.exp(-(logs[0, 6] + logs[1, 7]) / 2))
    assert report.text.divergence == pytest.approx(-np.log(VOCABULARY) - logs.mean())


def test_all_of_a_text_file_is_read_in_passages(tmp_path):
    text = tmp_path / "story.txt"
    text.write_text("é" * 300, "utf-16")
    report = ef.verify(*converted(tmp_path), text)
    assert report.passed
    assert report.samples == (512 - 1) + (600 - 512 - 1)


def test_a_given_tolerance_is_held_to(tmp_path):
    folder, path = converted(tmp_path, quantize="dynamic")
    assert not ef.verify(folder, path, range(20), tolerance=1e-4).passed


@pytest.mark.parametrize(
    ("inputs", "message"),
    [([VOCABULARY, 0], "tokens from 0 to 271"), ([3], "too short"), ("no.txt", "cannot read no")],
)
def test_bad_text_is_refused(tmp_path, inputs, message):
    with pytest.raises(SampleError, match=message):
        ef.verify(*converted(tmp_path), inputs)
