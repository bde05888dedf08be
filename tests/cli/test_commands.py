import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import edgeflow as ef
from support import small_models as models


def scores(images):
    return onnxruntime.InferenceSession("cnn.onnx").run(None, {"image": images})[0]


def test_convert_verifies_by_default_and_says_against_what(edgeflow):
    result = edgeflow("convert cnn.onnx -o new/модель.eflow")
    assert "passed against ONNX Runtime" in result.out and "noise" in result.out
    assert result.err == ""
    assert [path.name for path in Path("new").iterdir()] == ["модель.eflow"]
    assert edgeflow("convert cnn.onnx -o m.eflow --no-verify --json").json["parity"] is None


def test_failed_parity_keeps_the_file_and_exits_1(edgeflow):
    line = "convert cnn.onnx -o m.eflow --quantize float16 --tolerance 1e-9 --inputs x.npy --json"
    result = edgeflow(line, 1).json
    assert (result["parity"]["status"], result["parity"]["samples"]) == ("failed", 5)
    assert result["size"] == Path("m.eflow").stat().st_size


def test_int8_is_verified_on_its_calibration_data_and_never_on_noise(edgeflow):
    assert (
        "of x.npy"
        in edgeflow("convert cnn.onnx -o m.eflow --quantize int8 --calibration x.npy").out
    )
    assert "unverified" in edgeflow("verify cnn.onnx m.eflow", 2).out


def test_integer_ports_take_float_files_and_a_self_test_is_stored(edgeflow):
    quantize = "--quantize int8 --calibration x.npy --input-type uint8 --self-test"
    edgeflow(f"convert cnn.onnx -o m.eflow {quantize}")
    interpreter = ef.Interpreter("m.eflow")
    assert interpreter.inputs[0].dtype == np.uint8 and interpreter.self_test()
    edgeflow("run m.eflow x.npy -o y.npy")
    np.testing.assert_allclose(np.load("y.npy"), scores(models.images(5)), atol=0.15)


def test_a_budget_becomes_the_files_tolerance(edgeflow):
    edgeflow("convert cnn.onnx -o m.eflow --quantize int8 --calibration x.npy --max-error 0.004")
    assert edgeflow("verify cnn.onnx m.eflow --inputs x.npy --json").json["tolerance"] == 0.004


def test_shapes_and_state_are_set_from_the_command_line(edgeflow):
    edgeflow("convert cnn.onnx -o m.eflow --shape image=2,3,8,8 --inputs x.npy")
    assert tuple(ef.Interpreter("m.eflow").inputs[0].shape) == (2, 3, 8, 8)
    assert edgeflow("run m.eflow x.npy --json").json["outputs"]["scores"]["shape"] == [5, 5]
    models.saved(models.accumulator(), "sum.onnx")
    edgeflow("convert sum.onnx -o m.eflow --state before=after")
    Path("x.csv").write_text("1;2;3\n0,5;0;0\n")
    assert edgeflow("run m.eflow x.csv --json").json["outputs"]["y"]["values"] == [
        [2, 4, 6],
        [3, 4, 6],
    ]


def test_run_saves_what_the_source_computes_and_any_tensor_changes_nothing(edgeflow):
    edgeflow("run cnn.eflow x.npy -o plain.npz")
    edgeflow("run cnn.eflow x.npy -o more.npz --tensor pool_out --tensor stem --source cnn.onnx")
    plain, more = np.load("plain.npz"), np.load("more.npz")
    np.testing.assert_allclose(plain["scores"], scores(models.images(5)), atol=1e-5)
    assert plain["scores"].tobytes() == more["scores"].tobytes()
    assert more["pool_out"].shape == (5, 8, 4, 4)
    assert more["stem"].min() < 0


def test_run_prints_each_images_top_classes(edgeflow):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    Image.fromarray(pixels).save("a.png")
    expected = scores((pixels.transpose(2, 0, 1)[None] / 127.5 - 1).astype("f4"))[0]
    printed = edgeflow("run cnn.eflow a.png --scale 1/127.5 --mean 1 --top 1").out
    assert printed == f"a.png: {'abcde'[expected.argmax()]} ({expected.max():.4g})\n"


def test_verify_gives_accuracy_from_class_names_and_writes_the_page(edgeflow):
    truth = scores(models.images(5)).argmax(1)
    truth[0] += 1
    Path("y.txt").write_text("\n".join("abcdea"[i] for i in truth))
    result = edgeflow(
        "verify cnn.onnx cnn.eflow --inputs x.npy --labels y.txt --report p.html --json"
    )
    assert result.json["outputs"][0]["accuracy_after"] == 0.8
    assert "depthwise" in Path("p.html").read_text()


def test_inspect_gives_signatures_ops_and_the_arena_for_a_shape(edgeflow):
    one = edgeflow("inspect cnn.eflow --json").json
    many = edgeflow("inspect cnn.eflow --shape image=64,3,8,8 --json").json
    assert one["signatures"]["main"]["inputs"][0]["shape"] == ["batch", 3, 8, 8]
    assert one["ops"]["convolution"] == 4
    assert 0 < one["signatures"]["main"]["arena_bytes"] < many["signatures"]["main"]["arena_bytes"]
    assert "float32[batch, 5]" in edgeflow("inspect cnn.onnx").out
    assert "pool_out" in edgeflow("inspect cnn.eflow --layers").out


@pytest.mark.parametrize("name", ["sharded", "v1_saver", "v2_object"])
def test_inspect_reads_tensorflows_checkpoints(edgeflow, name):
    shutil.copytree(Path(__file__).parents[1] / "train" / "tensorflow" / name, name)
    listing = edgeflow(f"inspect {name}").out
    for key, expected in np.load(f"{name}/expected.npz").items():
        (tensor,) = edgeflow(f"inspect {name} --tensor {key} --json").json["tensors"]
        assert key in listing and tuple(tensor["shape"]) == expected.shape
        if expected.dtype.kind in "biuf":
            assert tensor["values"] == expected.tolist()


def test_inspect_reads_our_checkpoints_and_lists_the_steps_that_exist(edgeflow):
    prefix = ef.train.Checkpoint(step=ef.Variable([1.5, 2.0])).save("run/ckpt")
    assert "float32[2]\n[1.5 2. ]" in edgeflow(f"inspect {prefix} --tensor step").out
    assert "ckpt-1" in edgeflow("inspect run/ckpt-7", 2).err


def test_bench_counts_each_layers_arithmetic_and_races_the_sources_engine(edgeflow):
    result = edgeflow("bench cnn.onnx --profile --compare --seconds 0 --json").json
    flops = {layer["name"]: layer["flops"] for layer in result["layers"]}
    assert flops["stem"] == 2 * (8 * 8 * 8) * (3 * 3 * 3)
    assert [peer["name"] for peer in result["peers"]] == ["ONNX Runtime", "OpenVINO", "MNN", "ncnn"]
    assert result["peers"][0]["difference"] < 1e-5
    for peer in result["peers"][1:]:
        assert peer["problem"].startswith("not installed") or peer["difference"] < 1e-4
    assert "GFLOP/s" in edgeflow("bench cnn.eflow --profile --seconds 0").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert missing.onnx -o out", "missing.onnx"),
        ("convert cut.onnx -o out", "cut.onnx"),
        ("convert pointer -o out", "Git LFS"),
        ("convert cnn.eflow -o out", "already"),
        ("convert cnn.onnx -o cnn.onnx", "overwrite"),
        ("convert cnn.onnx -o x.npy/out", "x.npy"),
        ("convert cnn.onnx -o out --inputs wide.npy", "[2, 9]"),
        ("convert cnn.onnx -o out --shape image=1,3,9,9", "image"),
        ("convert cnn.onnx -o out --shape 1,3", "INPUT="),
        ("convert cnn.onnx -o out --class-names pointer", "Git LFS"),
        ("convert cnn.onnx -o out --quantize int8", "calibration"),
        ("convert cnn.onnx -o out --quantize int8 --calibration nan.npy", "NaN"),
        ("convert cnn.onnx -o out --quantize int8 --calibration none.npy", "empty"),
        ("convert cnn.onnx -o out.tflite", ".eflow and .onnx"),
        ("convert cnn.onnx -o out --no-verify --report p.html", "--report does nothing"),
        ("demo -o x.npy", "is a file"),
        ("run cnn.eflow x.npy -o out.csv", ".npz and .npy"),
        ("run cnn.eflow huge.npy", "1e+39"),
        ("run cnn.eflow x.npy --tensor stem_out", "give the source"),
        ("inspect cnn.eflow --tensor pool", "edgeflow run"),
        ("inspect pointer", "cannot read pointer"),
        ("run missing.eflow x.npy -o out", "missing.eflow"),
        ("run cut.eflow x.npy -o out", "cut.eflow"),
        ("run cnn.onnx x.npy -o out", "edgeflow convert"),
        ("run pointer x.npy -o out", "Git LFS"),
        ("run cnn.eflow -o out", '"image"'),
        ("run cnn.eflow picture=x.npy -o out", '"picture"'),
        ("run cnn.eflow wide.npy -o out", "float32[batch, 3, 8, 8]"),
        ("run cnn.eflow missing.npy -o out", "missing.npy"),
        ("run cnn.eflow x.npy -o x.npy", "overwrite"),
        ("run cnn.eflow x.npy --signature other", '"main"'),
        ("run cnn.eflow x.npy --scale 1/0", "--scale"),
        ("verify cnn.onnx cut.eflow --report out", "cut.eflow"),
        ("verify cnn.eflow cnn.onnx --report out", "cnn.onnx"),
        ("inspect cut.eflow", "cut.eflow"),
        ("inspect missing", "missing"),
        ("bench cnn.eflow --compare", "ONNX or TFLite"),
        ("bench cnn.eflow --shape other=1", '"other"'),
        ("serve cut.eflow --port 0", "cut.eflow"),
        ("serve cnn.eflow ./cnn.eflow --port 0", "two models"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(edgeflow, line, message):
    for name in ("onnx", "eflow"):
        Path(f"cut.{name}").write_bytes(Path(f"cnn.{name}").read_bytes()[:900])
    Path("pointer").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    np.save("wide.npy", np.ones((2, 9)))
    np.save("nan.npy", models.images(2) * np.nan)
    np.save("huge.npy", np.full((1, 3, 8, 8), 1e39))
    np.save("none.npy", models.images(0))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = edgeflow(line, 2)
    assert result.out == ""
    assert result.err.startswith("error: ") and message in result.err
    assert "Traceback" not in result.err and "fault in edgeflow" not in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_starting_imports_no_heavy_package():
    code = "import sys, edgeflow.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"onnx", "onnxruntime", "h5py", "PIL", "starlette", "jax", "tflite"}


def test_the_demo_learns_the_digits_and_writes_both_models(edgeflow):
    from edgeflow.demo import load_digits

    plain, small = edgeflow("demo -o digits --json").json["models"]
    images, digits = load_digits()[1]
    assert (images.shape, images.max()) == ((1000, 28, 28, 1), 1)
    for name, result in (("digits.eflow", plain), ("digits_int8.eflow", small)):
        accuracy = np.mean(ef.Interpreter(f"digits/{name}")(images).argmax(1) == digits)
        assert result["accuracy"] == accuracy >= 0.95
    assert plain["largest_error_of_range"] < 1e-4
    assert small["size"] < plain["size"] / 2


@pytest.mark.slow
def test_a_published_model_converts_and_verifies_from_the_hub(edgeflow):
    address = "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
    parity = edgeflow(f"convert {address} -o minilm.eflow --json").json["parity"]
    assert parity["passed"] and parity["reference"].startswith("ONNX Runtime")


def test_dump_stages_writes_the_graph_after_each_stage(edgeflow, tmp_path):
    edgeflow("convert cnn.onnx -o dumped.eflow --dump-stages stages --no-verify")
    assert "= convolution(" in (tmp_path / "stages/00-import.txt").read_text()
    assert max((tmp_path / "stages").iterdir()).name.endswith("-fuse-elementwise.txt")
