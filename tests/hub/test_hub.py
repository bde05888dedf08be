"""The Hub's client is replaced at its calls, with their real signatures. Nothing is sent."""

import json
import sys
from pathlib import Path
from unittest.mock import create_autospec

import huggingface_hub
import numpy as np
import onnx
import pytest

import edgeflow as ef
from edgeflow.cli import main
from edgeflow_converter.importers.downloads import convertible_source
from edgeflow_runtime.hub import parse_address
from support import small_models as models
from support.language_models import write_language_model

COMMIT = "c0ffee" * 6 + "0000"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A repository's folder, served as the client's cache lays it out: links to unnamed blobs."""
    remote, blobs = tmp_path / "remote", tmp_path / "cache" / "blobs"
    (remote / "onnx").mkdir(parents=True)
    blobs.mkdir(parents=True)

    def download(repo_id, filename, *, revision=None, repo_type=None):
        if not (remote / filename).exists():
            raise huggingface_hub.errors.EntryNotFoundError("404")
        link, blob = blobs.parent / "snapshots" / COMMIT / filename, blobs / filename.encode().hex()
        if not link.exists():
            blob.write_bytes((remote / filename).read_bytes())
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(blob)
        return str(link)

    fake = create_autospec(huggingface_hub.hf_hub_download, side_effect=download)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fake)
    return remote, fake


@pytest.mark.parametrize(
    ("address", "parts"),
    [
        ("hf://me/repo/a/b.onnx", ("me/repo", None, "a/b.onnx")),
        (Path("hf://me/repo@v1.0/b@2.onnx"), ("me/repo", "v1.0", "b@2.onnx")),
        ("hf://me/repo@refs/pr/3/b.onnx", ("me/repo", "refs/pr/3", "b.onnx")),
        ("hf://me/repo@team%2Fbranch/b.onnx", ("me/repo", "team/branch", "b.onnx")),
        ("hf://me/repo@v%231/b.onnx", ("me/repo", "v#1", "b.onnx")),
        ("hf://models/me/repo@v2/b.onnx", ("me/repo", "v2", "b.onnx")),
        ("hf://datasets/me/repo/a/b.onnx", ("datasets/me/repo", None, "a/b.onnx")),
        ("models/hf.onnx", None),
    ],
)
def test_addresses_name_a_repository_a_revision_and_a_path(address, parts):
    assert parse_address(address) == parts
    assert parts is None or parse_address(str(parse_address(address))) == parts


@pytest.mark.parametrize(
    ("prefix", "kind"), [("models", None), ("datasets", "dataset"), ("spaces", "space")]
)
def test_a_type_before_the_owner_chooses_the_kind_of_repository(hub, prefix, kind):
    remote, download = hub
    (remote / "m.eflow").write_bytes(b"weights")
    assert ef.hub.download(f"hf://{prefix}/me/repo/m.eflow").read_bytes() == b"weights"
    assert download.call_args.args == ("me/repo", "m.eflow")
    assert download.call_args.kwargs.get("repo_type") == kind


def test_an_onnx_files_weights_come_along_from_the_same_commit(hub, tmp_path):
    remote, download = hub
    onnx.save(
        models.cnn(), remote / "onnx/m.onnx", save_as_external_data=True, location="weights.bin"
    )
    address = "hf://me/repo@v2/onnx/m.onnx"
    ef.convert(address, tmp_path / "m.eflow")
    calls = [(*call.args, call.kwargs["revision"]) for call in download.call_args_list]
    assert calls == [("me/repo", "onnx/m.onnx", "v2"), ("me/repo", "onnx/weights.bin", COMMIT)]
    report = ef.verify(address, tmp_path / "m.eflow")
    assert report.passed and report.reference.startswith("ONNX Runtime")


def test_the_interpreter_opens_an_address(hub):
    ef.convert(models.affine(), hub[0] / "m.eflow")
    assert ef.Interpreter("hf://me/repo/m.eflow")(np.ones((1, 3))).tolist() == [[3, 3, 3]]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("hf://me/repo/no.onnx", "no such file"),
        ("https://example.invalid/m.onnx", "download it first"),
        ("hf://me", "OWNER/REPOSITORY"),
        ("hf://me/repo", "name a file"),
        ("hf://model/me/repo/m.onnx", "plural"),
        ("hf://buckets/me/store/m.onnx", "Buckets are not supported"),
        ("hf://me/repo/../m.onnx", "leaves the repository"),
    ],
)
def test_a_wrong_address_is_named_with_the_cause(hub, tmp_path, address, message):
    with pytest.raises(ef.ConversionError, match=f"{address}.*{message}"):
        ef.convert(address, tmp_path / "m.eflow")


def test_a_missing_client_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match='pip install "huggingface_hub'):
        ef.hub.download("hf://me/repo/m.eflow")


def test_push_commits_the_model_with_a_card_and_keeps_a_readme_that_someone_wrote(
    tmp_path, monkeypatch
):
    client = create_autospec(huggingface_hub.HfApi)
    monkeypatch.setattr(huggingface_hub, "HfApi", client)
    api, readme = client.return_value, tmp_path / "README.md"
    api.file_exists.side_effect = lambda *_, **__: readme.exists()
    api.hf_hub_download.return_value = str(readme)
    source = models.saved(models.cnn(), tmp_path / "cnn.onnx")
    model = ef.convert(source, tmp_path / "cnn.eflow").path

    def pushed(**options):
        assert ef.hub.push(model, "me/repo", **options) == "hf://me/repo/cnn.eflow"
        return {x.path_in_repo: x.path_or_fileobj for x in api.create_commit.call_args.args[1]}

    files = pushed(report=ef.verify(source, model))
    api.create_repo.assert_called_once_with("me/repo", private=True, exist_ok=True)
    card = files["README.md"].decode()
    assert Path(files["cnn.eflow"]) == model
    assert huggingface_hub.ModelCard(card).data.library_name == "edgeflow"
    assert r"| main | input | image | float32\[batch, 3, 8, 8\] |" in card
    assert f"{model.stat().st_size / 1000:.1f} KB" in card
    assert "Passed against ONNX Runtime" in card and str(tmp_path) not in card
    readme.write_text(card)
    assert set(pushed()) == {"cnn.eflow", "README.md"}
    readme.write_text("# My model")
    assert set(pushed()) == {"cnn.eflow", "cnn.eflow.md"}
    assert ef.hub.push(model, "hf://models/me/repo/v2/") == "hf://me/repo/v2/cnn.eflow"
    with pytest.raises(ValueError, match="not in a model repository"):
        ef.hub.push(model, "hf://datasets/me/repo")


def test_a_language_model_fetches_its_own_files_and_no_others(hub, tmp_path):
    remote, download = hub
    folder = write_language_model(tmp_path, shards=2)
    for file in folder.iterdir():
        (remote / file.name).write_bytes(file.read_bytes())
    (remote / "pytorch_model.bin").write_bytes(b"the same weights again")
    fetched = ef.convert("hf://me/repo", tmp_path / "fetched.eflow").path
    assert fetched.read_bytes() == ef.convert(folder, tmp_path / "local.eflow").path.read_bytes()
    cached = tmp_path / "cache" / "snapshots" / COMMIT
    assert {x.name for x in cached.iterdir()} == {x.name for x in folder.iterdir()}
    assert download.call_args.kwargs["revision"] == COMMIT


def test_an_unknown_family_is_refused_before_its_weights_are_fetched(hub, tmp_path):
    remote, download = hub
    (remote / "config.json").write_text('{"model_type": "mamba"}')
    with pytest.raises(ef.ConversionError, match=r'hf://me/repo: "model_type".*"mamba"'):
        ef.convert("hf://me/repo", tmp_path / "m.eflow")
    assert download.call_count == 1


def test_the_command_converts_an_address_again_over_its_earlier_file(hub, tmp_path):
    onnx.save(models.affine(), hub[0] / "m.onnx")
    (tmp_path / "m.eflow").write_bytes(b"earlier")
    command = ["convert", "hf://me/repo/m.onnx", "-o", str(tmp_path / "m.eflow"), "--no-verify"]
    with pytest.raises(SystemExit, match="0"):
        main(command)
    assert ef.Interpreter(tmp_path / "m.eflow")(np.ones((1, 3))).tolist() == [[3, 3, 3]]


def test_a_sentence_model_fetches_its_modules_and_one_form_of_its_weights(hub, tmp_path):
    remote, _ = hub
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2_Dense": "Dense"}
    modules = [{"type": f"sentence_transformers.models.{x}", "path": at} for at, x in kinds.items()]
    needed = {
        "config.json": '{"architectures": ["BertModel"]}',
        "modules.json": json.dumps(modules),
        "model.safetensors": "",
        "tokenizer.json": "",
        "sentence_bert_config.json": "",
        "1_Pooling/config.json": "",
        "2_Dense/config.json": "",
        "2_Dense/pytorch_model.bin": "",
    }
    others = dict.fromkeys(["pytorch_model.bin", "vocab.txt", "onnx/model.onnx", "train.py"], "")
    for name, text in (needed | others).items():
        (remote / name).parent.mkdir(exist_ok=True)
        (remote / name).write_text(text)
    folder = Path(convertible_source("hf://me/repo"))
    assert {x.relative_to(folder).as_posix() for x in folder.rglob("*.*")} == set(needed)


def test_a_repository_of_onnx_files_is_told_to_name_one(hub, tmp_path):
    (hub[0] / "config.json").write_text('{"architectures": ["BertModel"]}')
    with pytest.raises(ef.ConversionError, match=r"hf://me/repo: it has no weights .* name one"):
        ef.convert("hf://me/repo", tmp_path / "m.eflow")
