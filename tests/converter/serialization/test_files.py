"""Writing a program and reading it back."""

import io

import numpy as np
import pytest
from onnx import TensorProto

from edgeflow_converter import ConversionError, convert
from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, Label, Port, Program, State, constant, parameter
from edgeflow_converter.ir.ports import with_ports
from edgeflow_converter.ir.types import DTYPES
from edgeflow_converter.serialization import packing, read_program, write_program
from edgeflow_converter.serialization.container import read_sections, write_sections
from edgeflow_converter.serialization.model_generated import Layout
from edgeflow_runtime import Interpreter
from support.onnx_models import noise, parsed
from support.random_onnx import RandomModel


def written(program):
    write_program(program, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("seed", range(25))
def test_a_file_that_is_read_and_written_again_gives_the_same_bytes_out(seed):
    source = RandomModel(seed)
    first = compile_program(load_source(source.model))
    again = written(read_program(first))
    assert written(read_program(again)) == again
    feeds = {f"x{i}": x for i, x in enumerate(source.feeds[1])}
    before, after = (Interpreter(each, threads=1).run(feeds) for each in (first, again))
    assert {k: y.tobytes() for k, y in before.items()} == {k: y.tobytes() for k, y in after.items()}


def test_a_file_is_written_in_whole_huge_pages():
    sizes = []

    class File(io.BytesIO):
        def write(self, piece):
            sizes.append(len(piece))
            return super().write(piece)

    pieces = [np.random.default_rng(size).bytes(size) for size in (0, 100, 5 << 20, 1 << 20, 28)]
    write_sections(file := File(), b"....EFLW", pieces)
    assert sizes == [2 << 20] * 3 + [64 + 128 + 64 + 32]  # graph, weights, slack and trailer
    _, weights = read_sections(np.frombuffer(file.getvalue(), np.uint8))
    assert weights.tobytes() == b"".join(pieces) + bytes(64)


def test_converting_twice_gives_the_same_file():
    model = RandomModel(1).model
    assert compile_program(load_source(model)) == compile_program(load_source(model))


def test_names_ports_labels_states_and_metadata_come_back():
    x, total = parameter(np.int8, ["длина", None, 2]), parameter(np.int8, [2])
    y = x + total
    y.label = Label("sum", (2, 0, 1), (0.5, 0.25), -3)
    ports = (Port("in put", 0.5, -7),), (Port("出力"),)
    graph = Graph((x, total), (y, -total), *ports, (State("total", np.int8([1, -2])),))
    program = read_program(written(Program({"b": graph, "a": graph}, {"note": 'é\n"<'})))
    assert (list(program.signatures), program.metadata) == (["b", "a"], {"note": 'é\n"<'})
    back = program.signatures["a"]
    assert (back.input_ports, back.output_ports, back.outputs[0].label) == (*ports, y.label)
    assert [getattr(size, "name", size) for size in back.inputs[0].shape] == ["длина", None, 2]
    assert back.states == program.signatures["b"].states
    assert back.states[0].initial.tolist() == [1, -2]


@pytest.mark.parametrize("shape", [(), (0, 3), (3, 50)])
def test_constants_of_every_type_come_back(shape):
    arrays = [np.asarray(abs(noise(*shape)) * 9).astype(dtype).T for dtype in DTYPES]
    program = Program({"main": with_ports(Graph((), tuple(map(constant, arrays))))})
    for value, array in zip(
        read_program(written(program)).signatures["main"].outputs, arrays, strict=True
    ):
        np.testing.assert_array_equal(value.array, array, strict=True)


def place_in(layout, row, column, rows, columns):
    """The element's place as the schema describes it, in half bytes for four-bit panels."""
    panel, lane = divmod(column, 16)
    if layout == Layout.PANELS:
        return (panel * rows + row) * 16 + lane
    if layout == Layout.INT8_PANELS:
        width = min(16, columns - panel * 16)
        return (panel * -(-rows // 4) * 16 + row // 4 * width + lane) * 4 + row % 4
    return (((panel * -(-rows // 8) + row // 8) * 16 + lane) * 4 + row % 4) * 2 + row % 8 // 4


@pytest.mark.parametrize("shape", [(1, 1), (8, 32), (3, 3, 21)])
@pytest.mark.parametrize("layout", [Layout.PANELS, Layout.INT8_PANELS, Layout.INT4_PANELS])
def test_panels_are_laid_out_as_the_schema_says(layout, shape, monkeypatch):
    monkeypatch.setattr(packing, "_ELEMENTS_AT_ONCE", 10)
    dtype = np.dtype(np.float32 if layout == Layout.PANELS else np.int8)
    array = np.random.default_rng(0).integers(-8, 8, shape).astype(dtype)
    stored = np.frombuffer(b"".join(packing.pack(array, layout)), np.uint8)
    assert len(stored) == packing.packed_size(dtype, shape, layout)
    elements, matrix = stored.view(dtype), array.reshape(-1, shape[-1])
    if layout == Layout.INT4_PANELS:
        elements = np.stack([stored & 15, stored >> 4], 1).ravel().astype(int) - 8
    for place, value in np.ndenumerate(matrix):
        assert elements[place_in(layout, *place, *matrix.shape)] == value
    np.testing.assert_array_equal(packing.unpack(stored, dtype, shape, layout), array)


def test_narrow_layers_are_not_bloated_by_their_panels():
    y = x = parameter(np.float32, [1, 2000])
    for seed in range(4):
        y = p.matmul(p.matmul(y, noise(2000, 2, seed=seed)), noise(2, 2000, seed=seed))
    assert len(written(Program({"main": with_ports(Graph((x,), (y,)))}))) < 1.05 * 8 * 16000


def test_every_cut_and_every_changed_byte_is_refused():
    contents = compile_program(
        load_source(parsed("(float[2] x) => (float[] y) { y = Add (x, w) }", w=noise(2)))
    )
    for place in range(len(contents)):
        changed = contents[:place] + bytes([contents[place] ^ 4]) + contents[place + 1 :]
        for damaged in contents[:place], changed:
            with pytest.raises(ConversionError, match=r"damaged|not a \.eflow|format version"):
                read_program(damaged)


@pytest.mark.slow
def test_a_model_of_over_two_gibibytes_converts_and_runs(tmp_path):
    """Diagonal matrices, whose file is sparse. The last lies beyond the reach of 31 bits."""
    size, count = 8192, 9
    nodes = " ".join(f"y{i + 1} = MatMul (y{i}, w{i})" for i in range(count))
    model = parsed(f"(float[1, {size}] y0) => (float[] y{count}) {{ {nodes} }}")
    matrices = np.memmap(tmp_path / "weights", np.float32, "w+", shape=(count, size, size))
    diagonals = noise(count, size)
    for i, matrix in enumerate(matrices):
        np.fill_diagonal(matrix, diagonals[i])
        tensor = model.graph.initializer.add(name=f"w{i}", dims=[size, size])
        tensor.data_type, tensor.data_location = TensorProto.FLOAT, TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
        tensor.external_data.add(key="offset", value=str(i * matrix.nbytes))
    matrices.flush()
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    try:
        conversion = convert(tmp_path / "model.onnx", tmp_path / "model.eflow")
        assert 2**31 < conversion.size < 1.001 * matrices.nbytes
        y = Interpreter(conversion.path)(np.ones((1, size), np.float32))
        np.testing.assert_allclose(y[0], diagonals.prod(0), 1e-5)
    finally:
        for file in tmp_path.iterdir():
            file.unlink()
