"""Reading the checkpoints in tensorflow/, which TensorFlow 2.22 wrote, and our own."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import edgeflow as ef
from edgeflow.train import (
    CheckpointError,
    latest_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
    print_tensors_in_checkpoint_file,
)  # fmt: skip

FIXTURES = Path(__file__).parent / "tensorflow"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "v1_saver", tmp_path / "moved é")


@pytest.mark.parametrize("name", ["v1_saver", "v2_object", "sharded", "many_keys"])
def test_every_value_and_the_listing_are_tensorflows(name, capsys):
    reader = ef.train.NewCheckpointReader(FIXTURES / name)
    for key, expected in np.load(FIXTURES / name / "expected.npz").items():
        actual = reader.get_tensor(key)
        assert actual.shape == expected.shape
        assert actual.tolist() == expected.tolist()
        assert actual.dtype == reader.get_variable_to_dtype_map()[key]
    print_tensors_in_checkpoint_file(FIXTURES / name, all_tensor_names=True)
    assert capsys.readouterr().out == (FIXTURES / name / "listing.txt").read_text()


def test_the_other_ways_of_printing(capsys):
    def printed(*arguments, **options):
        print_tensors_in_checkpoint_file(FIXTURES / "sharded", *arguments, **options)
        return capsys.readouterr().out

    bias = f"tensor: bias (float32) [4]\n{np.load(FIXTURES / 'sharded/expected.npz')['bias']}\n"
    assert printed("bias:0") == f"{bias}# Total number of params: 65\n"
    assert printed("rows", True).startswith(f"{bias}tensor: columns (float32) [3, 7]\n[[")
    assert printed(count_exclude_pattern="o") == (
        "bias (DT_FLOAT) [4]\ncolumns (DT_FLOAT) [3,7]\nrows (DT_FLOAT) [10,4]\n\n"
        "# Total number of params: 4\n"
    )


def test_names_and_shapes():
    assert list_variables(FIXTURES / "sharded") == [
        ("bias", [4]),
        ("columns", [3, 7]),
        ("rows", [10, 4]),
    ]
    reader = load_checkpoint(FIXTURES / "v2_object")
    assert reader.has_tensor("scalar") and not reader.has_tensor("scale")
    assert b"float16" in reader.get_tensor("_CHECKPOINTABLE_OBJECT_GRAPH")
    with pytest.raises(CheckpointError, match='no tensor "flaot32"; the nearest names are float32'):
        reader.get_tensor("flaot32")


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("", 2),
        ("checkpoint", 2),
        ("model.ckpt-1", 1),
        ("model.ckpt-1.index", 1),
        ("model.ckpt-1.data-00000-of-00001", 1),
    ],
)
def test_any_part_of_a_checkpoint_opens_it(folder, name, step):
    assert load_variable(folder / name, "global_step") == step


@pytest.mark.parametrize("old", ["/gone/run", r"C:\\gone\\caf\303\251", str(FIXTURES / "v1_saver")])
def test_a_moved_or_copied_folder_is_read_where_it_is(folder, old):
    separator = "/" if "/" in old else r"\\"
    (folder / "checkpoint").write_text(f'model_checkpoint_path: "{old}{separator}model.ckpt-1"\r\n')
    assert latest_checkpoint(folder) == str(folder / "model.ckpt-1")


def test_what_is_not_a_checkpoint_is_explained(folder, tmp_path):
    assert latest_checkpoint(tmp_path) is latest_checkpoint(tmp_path / "absent") is None
    (folder / "checkpoint").unlink()
    for path, message in [
        (folder / "model.ckpt", "that folder has model.ckpt-1, model.ckpt-2"),
        (folder, "several checkpoints and no state file"),
        (tmp_path, "has no checkpoint"),
        (folder / "listing.txt", "is not a checkpoint"),
    ]:
        with pytest.raises(CheckpointError, match=message):
            load_checkpoint(path)


def test_only_the_tensor_that_is_asked_for_is_read(tmp_path):
    folder = shutil.copytree(FIXTURES / "sharded", tmp_path / "copy")
    (folder / "model.ckpt.data-00002-of-00003").unlink()
    assert load_variable(folder, "bias").shape == (4,)
    with pytest.raises(CheckpointError, match=r'"rows".*data-00002-of-00003: No such file'):
        load_variable(folder, "rows")


@pytest.fixture(params=["model.ckpt-2.data-00000-of-00001", "ours.safetensors"])
def data_file(request, folder):
    ef.train.Checkpoint(v1=ef.Variable([1.0, 2.0, 3.0])).write(folder / "ours")
    return folder / request.param


def test_damage_is_traced_to_its_file_and_tensor(data_file):
    content = bytearray(data_file.read_bytes())
    place = content.index(load_variable(data_file, "v1").tobytes())
    content[place] ^= 1
    for broken, cause in (content, "damaged"), (content[:place], "cut short"):
        data_file.write_bytes(broken)
        with pytest.raises(CheckpointError, match=f'tensor "v1".*{cause}') as error:
            load_variable(data_file, "v1")
        assert data_file.name in str(error.value)


@pytest.mark.parametrize("name", ["model.ckpt-2.index", "ours.safetensors"])
def test_no_damage_to_a_description_gives_a_wrong_value(folder, name):
    ef.train.Checkpoint(v1=ef.Variable([1.0, 2.0, 3.0])).write(folder / "ours")
    file, refused = folder / name, 0
    whole, expected = file.read_bytes(), load_variable(file, "v1")
    for place in range(len(whole)):
        for broken in whole[:place], whole[:place] + bytes([whole[place] ^ 2]) + whole[place + 1 :]:
            file.write_bytes(broken)
            refused += 1
            with suppress(CheckpointError):
                np.testing.assert_array_equal(load_variable(file, "v1"), expected, strict=True)
                refused -= 1
    assert refused > len(whole)


def test_other_safetensors_files_open_and_newer_checkpoints_do_not(tmp_path):
    save_file({"w": np.eye(2)}, tmp_path / "plain.safetensors")
    assert load_variable(tmp_path, "w").tolist() == [[1, 0], [0, 1]]
    save_file({}, tmp_path / "new.safetensors", {"edgeflow": '{"version": 2}'})
    with pytest.raises(CheckpointError, match="newer edgeflow"):
        load_checkpoint(tmp_path / "new")
