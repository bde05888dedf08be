"""How files store things, and what the importer says of those that it cannot take."""

import io
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite import import_tflite, supported_operators
from support.tflite_models import (
    Model,
    Subgraph,
    assert_matches_litert,
    check,
    filled,
    given,
    noise,
    on_edgeflow,
    one_operator,
    options,
    result,
    stored,
)  # fmt: skip

FIXTURES = Path(__file__).parent / "fixtures"


def dense_model():
    x = given(noise(1, 30), free=(0,), name="x")
    results = [result(name="dense/MatMul;dense/BiasAdd")]
    return one_operator(
        "FULLY_CONNECTED", [x, noise(20, 30), None], options("FullyConnected"), results
    )


def graph_of(source, **shapes):
    return next(iter(import_tflite(source, input_shapes=shapes).signatures.values()))


def test_a_free_size_stays_free_until_it_is_pinned():
    content = bytes(dense_model())
    assert_matches_litert(content, [noise(5, 30)])
    assert not isinstance(graph_of(content).outputs[0].shape[0], int)
    assert graph_of(content, x=(7, None)).outputs[0].shape == (7, 20)
    with pytest.raises(ConversionError, match='no input "y"; there are: x'):
        graph_of(content, y=(7, 30))
    with pytest.raises(ConversionError, match=r"has the shape \[None, 30\], not \[30\]"):
        graph_of(content, x=(30,))


def test_nodes_and_values_keep_the_files_names():
    (output,) = graph_of(bytes(dense_model())).outputs
    assert (output.node.layer, output.label.name) == ("dense/MatMul", "dense/MatMul;dense/BiasAdd")


def test_weights_past_the_flatbuffer_are_read_in_place(tmp_path):
    model = dense_model()
    buffer = model.table.buffers[1]
    weights = buffer.data.tobytes()
    filled(buffer, data=None, offset=4096, size=len(weights))
    content = bytes(model).ljust(4096, b"\0") + weights
    assert_matches_litert(content, model.main.samples)
    (tmp_path / "large.tflite").write_bytes(content)
    assert not graph_of(tmp_path / "large.tflite").outputs[0].node.inputs[1].array.flags.writeable
    with pytest.raises(ConversionError, match="ends before its weights"):
        import_tflite(content[:-1])


def test_sparse_weights_in_blocks():
    def dense(size):
        return filled(schema.DimensionMetadataT(), denseSize=size)

    segments, places = (filled(schema.Uint8VectorT(), values=v) for v in ([0, 2, 2, 3], [0, 2, 1]))
    compressed = filled(
        schema.DimensionMetadataT(), format=1, arraySegmentsType=3, arraySegments=segments,
        arrayIndicesType=3, arrayIndices=places,
    )  # fmt: skip
    sparsity = filled(
        schema.SparsityParametersT(), traversalOrder=[0, 1, 2, 3], blockMap=[0, 1],
        dimMetadata=[dense(3), compressed, dense(2), dense(4)],
    )  # fmt: skip
    check("DENSIFY", [stored(noise(24), shape=(6, 12), fields={"sparsity": sparsity})])


def test_appended_labels_name_the_classes():
    file = io.BytesIO(bytes(dense_model()))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labelmap.txt", "cat\r\ncafé au lait\r\n")
    assert import_tflite(file.getvalue()).provenance.labels == ("cat", "café au lait")


def test_a_composite_runs_its_decomposition():
    model = Model()
    inner = Subgraph(model)
    index = inner.returns(*inner.apply("TANH", [given(noise(3))]))
    settings = options("StableHLOComposite", name="odml.any", decompositionSubgraphIndex=index)
    model.main.returns(*model.main.apply("STABLEHLO_COMPOSITE", [given(noise(3))], settings))
    np.testing.assert_allclose(on_edgeflow(bytes(model), [noise(3)])[0], np.tanh(noise(3)), 1e-6)


def test_one_message_lists_all_that_is_not_supported():
    model = Model()
    x = model.main.add(given(noise(2, 2)))
    for name in "first", "second":
        model.main.apply("FlexErf", [x], None, [result(name=name)])
    model.main.apply("SKIP_GRAM", [x], None, [result(name="grams")])
    model.main.apply("RESHAPE", [x, [4]], None, [result("string", name="words")])
    for name, option in ("shuffled", {"weightsFormat": 1}), ("new", {"quantSpec": [1]}):
        model.main.apply(
            "FULLY_CONNECTED", [x, x], options("FullyConnected", **option), [result(name=name)]
        )
    with pytest.raises(ConversionError) as error:
        import_tflite(bytes(model))
    assert [" ".join(line.split()) for line in str(error.value).splitlines()] == [
        "5 operators are not supported",
        'FlexErf 2 nodes, first "first"',
        'SKIP_GRAM 1 node, "grams"',
        'RESHAPE on STRING 1 node, "words"',
        'FULLY_CONNECTED with weights_format 1 node, "shuffled"',
        'FULLY_CONNECTED with quant_spec 1 node, "new"',
        "Flex operators need TensorFlow itself: convert without SELECT_TF_OPS.",
    ]


def test_an_error_in_an_operator_names_its_layer():
    model = one_operator("ADD", [given(noise(2)), noise(3)], None, [result(name="sum")])
    with pytest.raises(ConversionError, match=r'in "sum" \(ADD\)'):
        import_tflite(bytes(model))


def test_a_subgraph_that_calls_itself_is_refused():
    model = one_operator("WHILE", [given(noise(2))], options("While"))
    with pytest.raises(ConversionError, match="call themselves"):
        import_tflite(bytes(model))


def test_missing_empty_and_foreign_files_are_refused(tmp_path):
    with pytest.raises(ConversionError, match="No such file"):
        import_tflite(tmp_path / "absent.tflite")
    for content in b"", b"plain text, and no model":
        (tmp_path / "other.tflite").write_bytes(content)
        with pytest.raises(ConversionError, match="not a TFLite file"):
            import_tflite(tmp_path / "other.tflite")


def test_a_cut_file_is_refused():
    content = bytes(dense_model())
    for length in range(8, len(content) - 16, 37):
        with pytest.raises(ConversionError, match="cut or damaged"):
            import_tflite(content[:length])


@pytest.mark.parametrize("name", ["accumulator", "int8"])
def test_a_damaged_file_imports_or_is_refused(name):
    content, generator = (FIXTURES / f"{name}.tflite").read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(100):
        damaged = bytearray(content)
        for place in generator.integers(len(content), size=3):
            damaged[place] ^= 1 << generator.integers(8)
        refused += 1
        with suppress(ConversionError):
            import_tflite(bytes(damaged))
            refused -= 1
    assert refused > 10


def test_the_listed_operators_are_the_schemas_or_known_custom_ones():
    custom = [name for name in supported_operators() if not hasattr(schema.BuiltinOperator, name)]
    assert len(custom) == 36
    assert not any(name.isupper() for name in custom)
