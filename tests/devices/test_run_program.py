"""edgeflow-run."""

import re
import resource
import signal

import numpy as np
import pytest

from edgeflow_converter.ir import Program, parameter
from edgeflow_converter.serialization import SelfTest
from edgeflow_runtime import Interpreter
from edgeflow_runtime.specs import DTYPES
from support import small_models
from support.device_models import (
    cnn_model,
    converted,
    sample_model,
    sample_program,
    signature,
    written,
)
from support.targets import CORES, Target

IMAGES = small_models.images(2)


@pytest.fixture
def command(tmp_path):
    """Runs the program in a folder that has the models, after saving the arrays in it."""
    (tmp_path / "cnn.eflow").write_bytes(cnn_model())
    (tmp_path / "sample.eflow").write_bytes(sample_model())

    def start(*words, target=None, **options):
        for place, word in enumerate(words):
            if isinstance(word, np.ndarray):
                np.save(tmp_path / f"input{place}.npy", word)
        names = [f"input{i}.npy" if isinstance(x, np.ndarray) else x for i, x in enumerate(words)]
        target = target or Target("native")
        return target.run("edgeflow-run", "--runs", 2, *names, cwd=tmp_path, **options)

    return start


@pytest.mark.parametrize("target", [Target("native"), CORES["cortex-a53"]], ids=["native", "arm64"])
def test_it_writes_the_outputs_and_gives_times(command, target, tmp_path):
    printed = command("cnn.eflow", IMAGES, "-o", "new folder/数", target=target)
    scores = np.load(tmp_path / "new folder/数/0.npy")
    assert scores.shape == (2, 5) and scores.tobytes() == Interpreter(cnn_model())(IMAGES).tobytes()
    assert re.search(r"median [\d.]+ ms, least [\d.]+ ms, of 2 more", printed)


@pytest.mark.parametrize(
    "given",
    [IMAGES.astype("f8"), IMAGES.astype(">f4"), np.asfortranarray(IMAGES.astype(">f8")), IMAGES[0]],
    ids=["float64", "big-endian", "Fortran order", "no batch axis"],
)
def test_any_array_of_the_same_numbers_gives_the_same_result(command, given, tmp_path):
    command("cnn.eflow", given, "-o", ".")
    wanted = Interpreter(cnn_model())(IMAGES[: 1 if given.ndim == 3 else 2])
    assert np.load(tmp_path / "0.npy").tobytes() == wanted.tobytes()


def test_inputs_and_outputs_go_in_order_and_integers_are_widened(command, tmp_path):
    (tmp_path / "lookup.eflow").write_bytes(converted(small_models.lookup()))
    command("lookup.eflow", np.array([[3, -1]], "i1"), np.array([[1, 2]], "u8"), "-o", ".")
    assert np.load(tmp_path / "0.npy").tolist() == [[[6, 7], [36, 38]]]
    assert np.load(tmp_path / "1.npy").tolist() == [[42, 45]]
    too_large = np.array([[2**63]], "u8")
    assert "does not fit" in command("lookup.eflow", too_large, too_large, status=2)


@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_every_type_comes_back_as_it_went(command, shape, tmp_path):
    inputs = {dtype.name: parameter(dtype, shape) for dtype in DTYPES}
    model = written(Program({name: signature(x, x) for name, x in inputs.items()}))
    (tmp_path / "echo.eflow").write_bytes(model)
    for name in inputs:
        x = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(name)
        command("echo.eflow", x, "--signature", name, "-o", ".")
        np.testing.assert_array_equal(np.load(tmp_path / "0.npy"), x, strict=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give a model"),
        (["cnn.eflow"], 'takes 1 input(s), not 0: "image"'),
        (["cnn.eflow", "absent.npy"], "absent.npy: No such file"),
        (["cnn.eflow", "cnn.eflow"], "not a .npy file"),
        (["cnn.eflow", IMAGES[..., :5]], "float32[?, 3, 8, 8], not float32[2, 3, 8, 5]"),
        (["cnn.eflow", np.array(["text"])], "plain real numbers"),
        (["cnn.eflow", np.zeros([1] * 9)], "over 8 axes"),
        (["cnn.eflow", IMAGES, "-o", "cnn.eflow"], "cannot write cnn.eflow/0.npy"),
        (["cnn.eflow", IMAGES, "--threads", "0"], "--threads takes a whole number"),
        (["cnn.eflow", IMAGES, "--fast"], "no option --fast"),
        (["cnn.eflow", IMAGES, "-o"], "-o needs a value"),
        (["cnn.eflow", "--self-test"], "no self-test"),
        ([IMAGES], "not an edgeflow model"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(command, words, message):
    printed = command(*words, status=2)
    assert printed.startswith("error: ") and message in printed and printed.count("\n") == 1


def test_a_cut_array_is_refused_wherever_it_ends(command, tmp_path):
    np.save(tmp_path / "whole.npy", IMAGES)
    whole = (tmp_path / "whole.npy").read_bytes()
    for size in [*range(0, 140, 7), len(whole) - 1]:
        (tmp_path / "cut.npy").write_bytes(whole[:size])
        assert "cannot use cut.npy" in command("cnn.eflow", "cut.npy", status=2)


def test_a_failed_write_keeps_the_old_file(command, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command("cnn.eflow", IMAGES, "-o", "out")
    before = (tmp_path / "out/0.npy").read_bytes()
    assert "cannot write" in command(
        "cnn.eflow", -IMAGES, "-o", "out", status=2, preexec_fn=limit_files
    )
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [before]


def test_state_carries_over_through_a_file_and_timed_runs_add_nothing(command, tmp_path):
    x = np.array([1, 2, 3], np.float32)
    command("sample.eflow", x, "--save", "state")
    command("sample.eflow", x, "--restore", "state", "--save", "state", target=CORES["cortex-a76"])
    interpreter = Interpreter(sample_model())
    interpreter.restore_state((tmp_path / "state").read_bytes())
    assert interpreter.get_state()["total"].tolist() == [2, 4, 6]


def test_the_self_test_sets_the_exit_status(command, tmp_path):
    assert "1 of 1 passed" in command("sample.eflow", "--self-test")
    wrong = SelfTest("count", [np.ones(3, np.float32)], digest=1)
    (tmp_path / "wrong.eflow").write_bytes(written(sample_program(), [wrong]))
    assert "0 of 1 passed" in command("wrong.eflow", "--self-test", status=1)


def test_the_self_test_passes_where_a_nan_has_another_sign(command, tmp_path):
    x = parameter(np.float32, [1, 2])
    model = converted(signature(x, x / x), self_test=np.array([[0, 1]], np.float32))
    (tmp_path / "nan.eflow").write_bytes(model)
    for target in (Target("native"), CORES["cortex-a53"]):
        assert "1 of 1 passed" in command("nan.eflow", "--self-test", target=target)
