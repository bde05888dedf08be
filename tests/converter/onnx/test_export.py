"""Exported models, run by ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from edgeflow_converter import ConversionError, convert
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, convolution
from edgeflow_converter.exporters.onnx import export_onnx
from edgeflow_converter.exporters.onnx import model as assembly
from edgeflow_converter.ir import Graph, Port, Program, State, constant, evaluate, parameter
from edgeflow_converter.ir.ports import with_ports
from support.cases import Draw, generator_for
from support.onnx_models import assert_same, noise, peer_outputs
from support.tflite_models import on_litert

# The primitives that importers and the trainer make. Those of passes are never exported.
EXPORTED = sorted(name for name, primitive in p.TABLE.items() if primitive.traced)


def program_of(inputs, outputs):
    return Program({"main": with_ports(Graph(tuple(inputs), tuple(outputs)))})


def ordinary(x, name):
    """Within what ONNX defines: it leaves overflow, NaN and division by zero open."""
    if x.dtype.kind == "f":
        x = np.where(np.abs(x) < 50, x, x.dtype.type(1))
        return abs(x) if name == "cast" else x
    if name in ("divide", "remainder", "power", "reduce_sum", "dequantize", "max_pool"):
        return np.asarray(x % 3 + 1, x.dtype)
    return np.sign(x) if name == "reduce_product" else x


def reflects_too_far(case):
    """ONNX Runtime reflects once at most."""
    reflects = case.attributes.get("mode") == p.PadMode.REFLECT
    return reflects and np.any(np.maximum(*case.operands[1:3]) >= np.shape(case.operands[0]))


@pytest.mark.parametrize("name", EXPORTED)
def test_each_primitive_keeps_its_meaning(name, tmp_path):
    primitive, checked = p.TABLE[name], 0
    for index in range(60):
        case = generator_for(primitive)(draw := Draw(name, index), primitive)
        if draw.large or reflects_too_far(case):
            continue
        operands, feeds = [None if x is None else np.asarray(x) for x in case.operands], []
        for place, x in enumerate(operands):
            if x is None or (place and name.startswith("reduce")):
                continue
            operands[place] = x = ordinary(x, name)
            if place not in case.constant and (x.dtype.kind == "f" or place == 0):
                free = x.dtype.kind == "f" and index % 4 == 3 and place not in case.fixed
                operands[place] = parameter(x.dtype, [None] * x.ndim if free else x.shape)
                feeds.append(x)
        results = primitive(*operands, **case.attributes)
        outputs = [constant(y) for y in (results if primitive.multiple else [results])]
        program = program_of([x for x in operands if hasattr(x, "node")], outputs)
        expected = evaluate(program.signatures["main"], feeds)
        # ONNX Runtime lacks many kernels for these.
        if any(not x.size or x.dtype in (np.float16, np.float64) for x in (*feeds, *expected)):
            continue
        export_onnx(program, tmp_path / "model.onnx")
        assert_same(peer_outputs(tmp_path / "model.onnx", *feeds), expected)
        if (checked := checked + 1) == (30 if "pool" in name else 8):
            break
    assert checked >= 3


@pytest.mark.parametrize("kind", p.Activation, ids=lambda kind: kind.name)
def test_each_activation_keeps_its_meaning(kind, tmp_path):
    x, feed = parameter(np.float32, [40]), noise(40) * 3
    program = program_of([x], [p.activation(x, activation=kind, alpha=0.25, beta=0.5)])
    export_onnx(program, tmp_path / "model.onnx")
    expected = evaluate(program.signatures["main"], [feed])
    assert_same(peer_outputs(tmp_path / "model.onnx", feed), expected)


def small_network():
    x = parameter(np.float32, ["batch", 8, 8, 3], "image")
    y = convolution.convolve(x, constant(noise(3, 3, 3, 40)), padding=p.Padding.SAME_UPPER)
    y = convolution.max_pool(activations.relu(y + noise(40)), (2, 2), strides=(2, 2))
    return program_of([x], [y + convolution.convolve(y, constant(noise(1, 1, 40, 40)))])


def test_a_network_changes_layout_at_its_ends_alone(tmp_path):
    export_onnx(program := small_network(), path := tmp_path / "model.onnx")
    graph, x = onnx.load(path).graph, noise(3, 8, 8, 3)
    assert sum(node.op_type == "Transpose" for node in graph.node) == 2
    assert graph.input[0].name == "image"
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert_same(peer_outputs(path, x), evaluate(program.signatures["main"], [x]))


def test_large_weights_go_in_a_second_file(tmp_path, monkeypatch):
    monkeypatch.setattr(assembly, "_MOST_BYTES_INSIDE", 1000)
    export_onnx(program := small_network(), path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    assert path.stat().st_size < 3000 < (tmp_path / "model.onnx.data").stat().st_size
    x = noise(1, 8, 8, 3)
    assert_same(peer_outputs(path, x), evaluate(program.signatures["main"], [x]))


def test_a_state_is_an_input_with_a_default_and_an_output(tmp_path):
    x, total = parameter(np.float32, [1]), parameter(np.float32, [1])
    states = (State("total", np.float32([10])),)
    graph = Graph((x, total), (x * total, x + total), (Port("x"),), (Port("y"),), states)
    export_onnx(Program({"main": graph}), tmp_path / "model.onnx")
    session, feeds = onnxruntime.InferenceSession(tmp_path / "model.onnx"), {"x": np.float32([2])}
    assert session.run(["y", "total_next"], feeds) == [20, 12]
    assert session.run(["y"], feeds | {"total": np.float32([12])}) == [24]


def test_several_signatures_are_refused_and_nothing_is_written(tmp_path):
    (graph,) = small_network().signatures.values()
    with pytest.raises(ConversionError, match='"train", "infer"'):
        export_onnx(Program({"train": graph, "infer": graph}), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["any_size", "int8", "int16", "recurrent", "lists"])
def test_a_tflite_model_runs_in_onnx_runtime_with_its_optimizations(name, tmp_path):
    source = Path(__file__).parents[1] / "tflite" / "fixtures" / f"{name}.tflite"
    session = onnxruntime.InferenceSession(convert(source, tmp_path / "model.onnx").path)
    (port,) = session.get_inputs()
    x = noise(*(size if isinstance(size, int) else 6 for size in port.shape))
    expected = on_litert(source.read_bytes(), [x])
    assert_same(session.run(None, {port.name: x})[: len(expected)], expected, 5e-3)
