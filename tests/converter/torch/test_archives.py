""".pt2 files from torch.export.save, and altered ones that would run code in torch.export.load."""

import collections
import contextlib
import io
import json
import pickle
import zipfile

import pytest
import torch
from torch import nn

import edgeflow as ef
from edgeflow_converter.errors import ConversionError
from edgeflow_runtime import Error
from support.torch_models import assert_agrees, noise, run

Pair = collections.namedtuple("Pair", ["scores", "doubled"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")
MODEL = "models/model.json"


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(3, 2)
        self.shift = torch.tensor([1.0, 2.0])

    def forward(self, x):
        assert x.shape[0] % 5 != 4
        doubled = torch.cond(x.sum() > 0, lambda x: x * 2, lambda x: -x, (x,))
        return Pair(self.head(x) + self.shift, doubled.view(x.shape[0] * 3))


@pytest.fixture(scope="module")
def module():
    return Model()


@pytest.fixture(scope="module")
def saved(module):
    file = io.BytesIO()
    program = torch.export.export(
        module, (noise(2, 3),), dynamic_shapes=({0: torch.export.Dim.AUTO},)
    )
    torch.export.save(program, file)
    return file.getvalue()


class Trap:
    """Each of its forms creates the file `mark` if it is ever run."""

    def __init__(self, folder):
        self.mark, self.output = folder / "mark", folder / "model.eflow"
        self.code = f"open({str(self.mark)!r}, 'w').close()"

    def __reduce__(self):
        return exec, (self.code,)

    def saved(self):
        file = io.BytesIO()
        torch.save(self, file)
        return file.getvalue()


@pytest.fixture
def trap(tmp_path):
    trap = Trap(tmp_path)
    yield trap
    assert not trap.mark.exists()


def altered(archive, changes):
    """A change is a record's new bytes, or a function that edits its JSON."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(result, "w") as new:
        folder = old.namelist()[0].partition("/")[0]
        records = {name.partition("/")[2]: old.read(name) for name in old.namelist()}
        for name, change in changes.items():
            if callable(change):
                document = json.loads(records[name])
                change(document)
                change = json.dumps(document)
            records[name] = change
        for name, data in records.items():
            new.writestr(f"{folder}/{name}", data)
    return result.getvalue()


def replaced(archive, old, new):
    """With a string of the graph's JSON exchanged wherever it stands."""
    with zipfile.ZipFile(io.BytesIO(archive)) as file:
        text = file.read(next(name for name in file.namelist() if name.endswith(MODEL))).decode()
    assert old in text
    return altered(archive, {MODEL: text.replace(old, json.dumps(new)[1:-1])})


def test_a_file_keeps_its_names_sizes_and_guards(saved, module, tmp_path):
    source, path = tmp_path / "any name", tmp_path / "model.eflow"
    source.write_bytes(saved)
    ef.convert(source, path)
    assert list(run(path, noise(1, 3))) == ["scores", "doubled"]
    assert_agrees(path, module, noise(3, 3))
    with pytest.raises(Error, match="% 5"):
        run(path, noise(4, 3))
    report = ef.verify(source, path, {"x": noise(3, 3).numpy()})
    assert report.passed
    assert "against PyTorch" in str(report)


def test_the_traps_do_spring_in_pytorchs_own_loader(saved, tmp_path):
    trap = Trap(tmp_path)
    with contextlib.suppress(Exception):
        torch.export.load(io.BytesIO(altered(saved, {"data/sample_inputs/model.pt": trap.saved()})))
    assert trap.mark.exists()


def test_sample_inputs_classes_and_compiled_code_are_not_loaded(saved, trap, monkeypatch):
    (trap.mark.parent / "planted.py").write_text(trap.code)
    monkeypatch.syspath_prepend(trap.mark.parent)

    def name_a_module(document):
        signature = document["graph_module"]["module_call_graph"][0]["signature"]
        version, spec = json.loads(signature["out_spec"])
        context = {
            "default_factory_module": "planted",
            "default_factory_name": "f",
            "dict_context": [],
        }
        spec |= {"type": "collections.defaultdict", "context": context}
        signature["out_spec"] = json.dumps([version, spec])
        signature["forward_arg_names"].append(f"y={trap.code}")

    changes = {
        MODEL: name_a_module,
        "data/sample_inputs/model.pt": trap.saved(),
        "data/aotinductor/model/model.so": b"not a library",
    }
    source = altered(saved, changes)
    ef.convert(source, trap.output)
    assert ef.verify(source, trap.output, {"x": noise(3, 3).numpy()}).passed


@pytest.mark.parametrize(
    ("kind", "record"),
    [("weights", "weight_9"), ("constants", "tensor_9"), ("constants", "opaque_obj_9")],
)
def test_a_pickled_weight_or_constant_is_refused(kind, record, saved, trap):
    def add(listing):
        listing["config"]["extra"] = {
            "path_name": record,
            "is_param": False,
            "use_pickle": True,
            "tensor_meta": None,
        }

    payload = pickle.dumps(trap) if "obj" in record else trap.saved()
    source = altered(
        saved, {f"data/{kind}/model_{kind}_config.json": add, f"data/{kind}/{record}": payload}
    )
    with pytest.raises(ConversionError, match="'extra' is pickled"):
        ef.convert(source, trap.output)


def test_the_pickled_weights_of_an_older_pytorch_are_refused(saved, trap):
    with pytest.raises(ConversionError, match="weights are pickled"):
        ef.convert(altered(saved, {"data/weights/model.pt": trap.saved()}), trap.output)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Symbol(", "{code} or Symbol(", "not a plain formula"),
        ("Symbol(", "Max({code!r}) + Symbol(", "not a plain formula"),
        ("torch.ops.aten.linear.default", "torch.load", "it calls 'torch.load'"),
        ("torch.ops.aten.linear.default", "torch.os.system", "it calls 'torch.os.system'"),
        ("torch.ops.aten.linear.default", "torch.ops.aten.save.default", "it calls 'aten.save"),
        (
            "torch.ops.aten.linear.default",
            "torch.ops.aten.from_file.default",
            "it calls 'aten.from",
        ),
        ("p_head_bias", "b={code}", "not an identifier"),
        ("true_graph_0", 'a") or {code} or ("', "not an identifier"),
        ("head.bias", 'head.b") or {code} or ("', "name that is not plain"),
        ("L['x'].size()[0] % 5", "{code}", "condition that is not supported"),
    ],
)
def test_a_string_that_would_become_code_is_refused(old, new, message, saved, trap):
    with pytest.raises(ConversionError, match=message):
        ef.convert(replaced(saved, old, new.format(code=trap.code)), trap.output)


def test_text_in_the_place_of_a_number_is_refused(saved, trap):
    def change(document):
        size = document["graph_module"]["graph"]["tensor_values"]["x"]["sizes"][0]
        size["as_expr"]["hint"] = {"as_int": trap.code}

    with pytest.raises(ConversionError, match="text in the place of a number"):
        ef.convert(altered(saved, {MODEL: change}), trap.output)


@pytest.mark.parametrize(
    "changes",
    [
        {MODEL: b"{"},
        {MODEL: b"[]"},
        {"data/weights/weight_0": b"1234"},
        {MODEL: lambda x: x["schema_version"].update(major=99)},
    ],
)
def test_a_damaged_file_gets_one_message(changes, saved, trap):
    with pytest.raises(ConversionError, match=r"it is damaged, or PyTorch .* cannot read it"):
        ef.convert(altered(saved, changes), trap.output)
