"""Modules and exported programs: their ports, sizes, state, control flow and errors."""

import collections

import numpy as np
import pytest
import torch
from torch import nn

import edgeflow as ef
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import Error
from support.torch_architectures import TOLERANCE, largest_error
from support.torch_models import Lambda, assert_agrees, noise, run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.eflow"


def signature(path):
    return ef.Interpreter(path).signatures["main"]


def classifier():
    torch.manual_seed(0)
    layers = {
        "stem": nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True)),
        "drop": nn.Dropout(),
        "flatten": nn.Flatten(),
        "head": nn.Linear(64, 5),
    }
    return nn.Sequential(collections.OrderedDict(layers))


def test_a_module_in_training_mode_converts_as_in_evaluation_and_is_left_as_it_was(path):
    module = classifier()
    module.head.eval()
    ef.convert(module, path, example=noise(1, 3, 6, 6))
    assert ef.verify(module, path, example=noise(1, 3, 6, 6)).passed
    assert (module.training, module.drop.training, module.head.training) == (True, True, False)
    assert module.stem[1].num_batches_tracked == 0
    assert signature(path).inputs[0].shape == ("batch", 3, 6, 6)
    assert_agrees(path, module.eval(), noise(5, 3, 6, 6))


def test_a_program_that_was_exported_in_training_mode_is_refused(path):
    program = torch.export.export(classifier(), (noise(2, 3, 6, 6),))
    with pytest.raises(ConversionError, match=r'in "stem.1".*training mode. Call its eval'):
        ef.convert(program, path)


def test_a_loss_is_traced_to_the_submodule(path):
    module, example = classifier(), noise(1, 3, 6, 6)
    ef.convert(module, path, example=example)
    with torch.no_grad():
        module.head.weight[2] += 1
    report = ef.verify(module, path, example=example)
    assert not report.passed
    assert report.culprit == "head"


def test_ports_are_named_after_arguments_and_keys(path):
    class Named(nn.Module):
        def forward(self, image, factor=1, unused=None, **others):
            extras = others["extras"]
            return {"sum": image + extras["shift"] * factor, "parts": (image, None, -image)}

    example = {"image": np.ones((2, 3), np.float32), "extras": {"shift": noise(3)}, "factor": 4}
    ef.convert(Named(), path, example=example)
    assert [(x.name, x.shape) for x in signature(path).inputs] == [
        ("image", ("batch", 3)),
        ("extras_shift", (3,)),
    ]
    outputs = run(path, torch.zeros(1, 3), torch.ones(3))
    assert list(outputs) == ["sum", "parts_0", "parts_2"]
    assert outputs["sum"].tolist() == [[4, 4, 4]]
    assert ef.verify(Named(), path, example=example).passed


def test_a_batch_that_the_module_fixes_stays_the_examples(path):
    module = Lambda(lambda x: x.view(1, 6))
    ef.convert(module, path, example=noise(1, 2, 3))
    assert signature(path).inputs[0].shape == (1, 2, 3)
    with pytest.raises(
        ConversionError, match=r'"rows" cannot be free: .* axis 1 of "input_0" to 2'
    ):
        ef.convert(module, path, example=noise(1, 2, 3), input_shapes={"input_0": [1, "rows", 3]})


@pytest.mark.parametrize(
    ("condition", "taken", "refused", "words"),
    [(lambda n: n < 10, 9, 10, "(<= 9|< 10)"), (lambda n: n % 3 == 1, 7, 8, "% 3")],
)
def test_a_size_at_which_python_takes_another_branch_is_refused(
    condition, taken, refused, words, path
):
    module = Lambda(lambda x: x + 1 if condition(x.shape[0]) else x - 1)
    ef.convert(module, path, example=noise(4))
    assert_agrees(path, module, noise(taken))
    with pytest.raises(Error, match=f"PyTorch traced the model for .*{words}"):
        run(path, noise(refused))


def test_sizes_that_follow_from_others_are_checked(path):
    module, count = (
        Lambda(lambda x, y: x[1:].view(-1, 2).sum(0) + y.sum()),
        torch.export.Dim("count"),
    )
    shapes = (({0: 2 * count + 1}, {0: count}),)
    ef.convert(torch.export.export(module, (noise(7), noise(3)), dynamic_shapes=shapes), path)
    assert_agrees(path, module, noise(11), noise(5))
    with pytest.raises(Error, match="PyTorch traced the model for"):
        run(path, noise(11), noise(4))


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))
        self.register_buffer("last", torch.zeros(3), persistent=False)

    def forward(self, x):
        change = x.sum(0) - self.last
        self.total += change
        self.last = x.sum(0)
        return self.total * 2


@pytest.mark.parametrize("exported", [False, True])
def test_buffers_that_a_module_updates_are_state(exported, path):
    module, example = Accumulator(), noise(2, 3)
    source, options = (
        (torch.export.export(module, (example,)), {})
        if exported
        else (module, {"example": example})
    )
    assert set(ef.convert(source, path, **options).states) == {"total", "last"}
    assert ef.verify(source, path, **options).passed
    assert module.total.tolist() == [1, 1, 1]
    interpreter = ef.Interpreter(path)
    for step in range(3):
        assert_agrees(interpreter, module, noise(2, 3, seed=step))


def test_branches_and_loops_follow_the_data(path):
    def model(x):
        y = torch.cond(x.sum() > 0, lambda x: x.cos(), lambda x: x * 3, (x,))
        start = torch.tensor(0), y.abs() + 0.1
        return torch.while_loop(lambda _, z: z.sum() < 100, lambda n, z: (n + 1, z * 2), start)

    ef.convert(Lambda(model), path, example=noise(2, 3))
    for x, branch in (torch.ones(3, 3), np.cos(1)), (-torch.ones(1, 3), 3):
        steps, y = run(path, x).values()
        assert steps == np.ceil(np.log2(100 / (x.numel() * (branch + 0.1))))
        np.testing.assert_allclose(y, (branch + 0.1) * 2.0**steps, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "port"), [(torch.float16, np.float16), (torch.bfloat16, np.float32)]
)
def test_narrow_weights_are_computed_in_float32(dtype, port, path):
    module, x = classifier().to(dtype).eval(), noise(2, 3, 6, 6).to(dtype)
    ef.convert(module, path, example=x)
    assert ef.verify(module, path, example=x).passed
    (y,) = ef.Interpreter(path).run({"input": x.float().numpy().astype(port)}).values()
    assert y.dtype == port
    np.testing.assert_allclose(y, module.float()(x.float()).detach(), rtol=1e-3, atol=1e-5)


def test_attention_and_norms_stay_whole(path):
    module = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    ef.convert(module, path, example=noise(1, 5, 8), input_shapes={"src": ["batch", "length", 8]})
    names = [node.primitive.name for node in read_program(path).signatures["main"].nodes]
    assert (names.count("attention"), names.count("layer_norm")) == (1, 2)
    assert_agrees(path, module, noise(3, 7, 8))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x: x if x.sum() > 0 else -x,
            r"depends on a tensor's values.*torch.cond\n.*test_modules.py",
        ),
        (lambda x: x @ torch.ones(5, 5), "torch.export cannot trace it: RuntimeError"),
        (
            lambda x: x.digamma() + x.lgamma(),
            r"2 operators are not supported\n  aten.digamma +1 node",
        ),
        (lambda x: None, "returns no tensor"),
    ],
)
def test_a_module_that_does_not_convert_gets_one_message(function, message, path, capfd):
    with pytest.raises(ConversionError, match=f"cannot convert Lambda: .*{message}"):
        ef.convert(Lambda(function), path, example=noise(2, 3))
    assert not path.exists()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs an example"),
        ({"example": {"y": noise(2)}}, "does not fit its forward"),
        ({"example": noise(2), "input_shapes": {"y": [2]}}, 'no input "y"; it has "input"'),
        ({"example": noise(2), "input_shapes": {"input": [2, 2]}}, r"has the shape \[2\]"),
    ],
)
def test_a_wrong_example_is_named(options, message, path):
    with pytest.raises(ConversionError, match=message):
        ef.convert(nn.ReLU(), path, **options)


_QUICK = ("bert",)
_OTHERS = ("convnext", "deberta-v2", "gpt2", "llama", "mixtral", "swin", "t5", "wavlm")


@pytest.mark.parametrize(
    "name", [*_QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in _OTHERS)]
)
def test_an_architecture_of_transformers_agrees(name, path):
    assert largest_error(name, path) < TOLERANCE


def test_a_mask_as_transformers_builds_it_keeps_the_rows_independent(path):
    def model(x, valid):
        rows, places = torch.arange(x.shape[0]), torch.arange(x.shape[2])
        mask = (places[:, None] >= 0) & valid[rows[:, None, None, None], places[None, None, None]]
        return nn.functional.scaled_dot_product_attention(x, x, x, mask)

    shapes = {"input_0": ["batch", 2, "length", 4], "input_1": ["batch", "length"]}
    ef.convert(
        Lambda(model), path, example=(noise(2, 2, 5, 4), noise(2, 5) > 0), input_shapes=shapes
    )
    assert signature(path).independent_rows
    assert_agrees(path, Lambda(model), noise(3, 2, 6, 4), noise(3, 6) > 0)
