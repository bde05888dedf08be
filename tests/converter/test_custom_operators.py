"""Operators that the user defines, in each importer and on the command line."""

import subprocess
import sys
import textwrap

import numpy as np
import onnx
import pytest

import edgeflow as ef
from edgeflow_converter.importers.custom import DEFINITIONS
from support import tflite_models
from support.onnx_models import converted, noise, parsed

X = noise(3, 4)
SCALE = """(float[n, 4] x) => (float[n, 4] y, float[n] total) {
    ["it"] y, total = local.Scale <gain = 2.0, mode = "plain"> (x, axis) }"""


@pytest.fixture(autouse=True)
def forget_definitions():
    yield
    DEFINITIONS.clear()


def scaling():
    return parsed(SCALE, axis=1)


def scale(x, axis, *, gain, mode, offset=1.0):
    assert mode == "plain"
    return ef.stop_gradient(x * gain) + offset, ef.reduce_sum(x, int(axis))


def refusal(source, tmp_path):
    with pytest.raises(ef.ConversionError) as caught:
        ef.convert(source, tmp_path / "model.eflow")
    return str(caught.value)


def test_an_onnx_operator_gets_its_inputs_and_attributes_and_is_reported_as_unchecked(tmp_path):
    ef.custom_operator("local.Scale")(scale)
    ef.convert(scaling(), tmp_path / "model.eflow")
    y, total = ef.Interpreter(tmp_path / "model.eflow")(X)
    np.testing.assert_allclose(y, 2 * X + 1, 1e-6)
    np.testing.assert_allclose(total, X.sum(1), 1e-5)
    unchecked = ef.verify(scaling(), tmp_path / "model.eflow").unchecked
    assert "nothing has checked that your definition of local.Scale is right" in unchecked


def test_a_definition_replaces_a_known_operator_and_is_then_verified(tmp_path):
    source = parsed("(float[n, 4] x) => (float[n, 4] y) { y = Relu (x) }")
    ef.custom_operator("Relu")(lambda x: ef.maximum(x, 0.5))
    ef.convert(source, tmp_path / "model.eflow")
    assert not ef.verify(source, tmp_path / "model.eflow").passed


def test_a_definition_may_loop_and_read_variables():
    gain = ef.Variable(3.0)

    @ef.custom_operator("local.Grow")
    def grow(x):
        return ef.while_loop(lambda y: ef.reduce_max(y) < 10, lambda y: [y * gain], [x])[0]

    run = converted(parsed("(float[n] x) => (float[n] y) { y = local.Grow (x) }"))
    assert run(np.float32([1, 2]))[0].tolist() == [9, 18]


def test_the_error_for_an_unknown_operator_is_the_outline_of_its_definition(tmp_path):
    message = refusal(scaling(), tmp_path)
    assert textwrap.dedent(message[message.index("  import edgeflow") :]).splitlines() == [
        "import edgeflow as ef",
        '@ef.custom_operator("local.Scale")',
        "def local_scale(x, axis, *, gain, mode):",
        "    return ..., ...  # in this model, gain=2.0, mode='plain'",
    ]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, axis, *, gain: x, "local.Scale with mode, which your definition does not take"),
        (lambda x, *, gain, mode: x, "does not fit the node's 2 inputs"),
        (lambda x, axis, **attributes: x, "gives 1 results, and the node has 2"),
        (lambda x, axis, **attributes: x.nothing, "raised AttributeError at line"),
    ],
)
def test_a_definition_that_does_not_fit_is_refused(function, message, tmp_path):
    ef.custom_operator("local.Scale")(function)
    assert message in refusal(scaling(), tmp_path)


def test_a_tflite_operator_gets_its_options_and_real_operands(tmp_path):
    def model(settings):
        x = tflite_models.given(np.int8([2, -4]), scale=0.5, name="x")
        return bytes(tflite_models.one_operator("Shift", [x], settings))

    def run(settings):
        return tflite_models.on_edgeflow(model(settings), [np.int8([2, -4])])[0].tolist()

    assert "def shift(x, *, by):\n      return ...  # in this model, by=1.5" in refusal(
        model({"by": 1.5}), tmp_path
    )
    ef.custom_operator("Shift")(lambda x, *, by: x + by)
    assert run({"by": 1.5}) == [2.5, -0.5]
    assert "Shift with wrap, which your" in refusal(model({"by": 1.5, "wrap": True}), tmp_path)
    ef.custom_operator("Shift")(lambda x, *, custom_options: x + float(custom_options[0]))
    assert run(b"\x07\x00\x00\x00") == [8, 5]


def test_a_pytorch_operator_is_verified_against_its_own_kernel(tmp_path):
    torch = pytest.importorskip("torch")

    @torch.library.custom_op("example::blend", mutates_args=())
    def blend(
        first: torch.Tensor, share: float, second: torch.Tensor, twice: bool = False
    ) -> torch.Tensor:
        return first * share + second * (1 - share)

    blend.register_fake(lambda first, *others: torch.empty_like(first))

    class Module(torch.nn.Module):
        def forward(self, x):
            return blend(x, 0.25, x.exp())

    program = torch.export.export(Module().eval(), (torch.from_numpy(X),))
    assert "def example_blend(first, second, *, share):" in refusal(program, tmp_path)
    for error, passes in (0.0, True), (0.1, False):
        ef.custom_operator("example.blend")(
            lambda a, b, *, share, error=error: a * share + b * (1 - share) + error
        )
        ef.convert(program, tmp_path / "model.eflow")
        report = ef.verify(program, tmp_path / "model.eflow")
        assert (report.passed, report.unchecked) == (passes, ())


def test_the_command_line_runs_only_the_file_that_it_is_given(tmp_path):
    def convert(*flags):
        command = [sys.executable, "-m", "edgeflow.cli", "convert", "m.onnx", "-o", "m.eflow"]
        return subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)

    onnx.save(scaling(), tmp_path / "m.onnx")
    (tmp_path / "mine.py").write_text(
        "import edgeflow as ef\n"
        "@ef.custom_operator('local.Scale')\n"
        "def scale(x, axis, *, gain, mode):\n"
        "    return x * gain, ef.reduce_sum(x, 1)\n"
    )
    (tmp_path / "broken.py").write_text("\n1 / 0\n")
    assert convert().returncode == 2
    assert "ZeroDivisionError at line 2 of broken.py" in convert("--operators", "broken.py").stderr
    done = convert("--operators", "mine.py")
    assert done.returncode == 0 and "your definition of local.Scale" in done.stdout
