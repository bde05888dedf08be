"""The named stages of a conversion, their dumps, and the verifier that the suite runs on them."""

from dataclasses import replace
from pathlib import Path

import pytest

from edgeflow import convert
from edgeflow_converter import ConversionError
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import parameter
from edgeflow_converter.passes.stages import Pass, each_graph, run_passes
from support import small_models as models

MANUAL = Path(__file__).parents[3] / "docs/architecture.md"


def dumps(folder, model, **options):
    convert(model, folder / "model.eflow", dump_stages=folder / "stages", **options)
    files = sorted((folder / "stages").iterdir())
    return {file.stem.partition("-")[2]: file.read_text() for file in files}


def test_the_dumps_show_each_stage_at_work(tmp_path):
    stages = dumps(tmp_path, models.cnn(), quantize="int8", calibration=models.images(8))
    assert stages["import"].count("= transpose(") > stages["channels-last"].count("= transpose(")
    assert "= quantize(" not in stages["equalize"] and "= quantize(" in stages["quantize"]
    assert "integer_product(" not in stages["quantize"]
    assert "integer_product(" in stages["integer-ops"]


def test_the_manual_lists_the_stages_in_their_order_with_what_they_ensure(tmp_path):
    stages = dumps(tmp_path, models.cnn(), quantize="dynamic")
    ensured = {name: text.splitlines()[0].partition(": ")[2] for name, text in stages.items()}
    rows = [f"| `{name}` | {ensures} |" for name, ensures in ensured.items()]
    assert "\n".join(rows) in MANUAL.read_text()


def test_a_dump_shows_subgraphs_and_leaves_the_file_as_it_was(tmp_path):
    assert "\n    body(" in dumps(tmp_path, models.count_to_ten())["import"]
    plain = convert(models.count_to_ten(), tmp_path / "plain.eflow")
    assert plain.path.read_bytes() == (tmp_path / "model.eflow").read_bytes()


def test_a_dump_is_refused_where_it_would_mix_with_other_files(tmp_path):
    (tmp_path / "00-import.txt").write_text("earlier")
    with pytest.raises(ConversionError, match="new or empty folder"):
        convert(models.affine(), tmp_path / "model.eflow", dump_stages=tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_an_onnx_export_has_no_stages_to_dump(tmp_path):
    with pytest.raises(ConversionError, match=r"dump_stages is for \.eflow"):
        convert(models.affine(), tmp_path / "model.onnx", dump_stages=tmp_path / "stages")


def test_the_suite_names_a_stage_that_breaks_the_graph():
    def lose_input(graph):
        return replace(graph, inputs=tuple(parameter(x.dtype, x.shape) for x in graph.inputs))

    careless = Pass("careless", "Nothing.", lambda program: each_graph(lose_input, program))
    with pytest.raises(AssertionError, match="broken after careless"):
        run_passes([careless], load_source(models.affine()), None)
