"""Files, names and shapes of imported models, and what is said of those that cannot be."""

import numpy as np
import onnx
import pytest
from onnx import helper

from edgeflow_converter import ConversionError
from edgeflow_converter.importers.onnx import import_onnx
from support.onnx_models import converted, noise, parsed

WEIGHTS = noise(40, 30)


def dense():
    return parsed("(float[n, 40] x) => (float[n, 30] y) { y = MatMul (x, w) }", w=WEIGHTS)


def graph_of(source, **options):
    return import_onnx(source, **options).signatures["main"]


def save_apart(folder, location="weights.bin"):
    """With the weights in weights.bin, though the model says that they are at `location`."""
    folder.mkdir(exist_ok=True)
    model, path = dense(), folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights.bin")
    model.graph.initializer[0].external_data[0].value = location
    path.write_bytes(model.SerializeToString())
    return path


def test_external_weights_are_a_view_of_their_file(tmp_path):
    (node,) = graph_of(save_apart(tmp_path)).nodes
    np.testing.assert_array_equal(node.inputs[1].array, WEIGHTS)
    with (tmp_path / "weights.bin").open("r+b") as file:
        file.write(np.float32(42).tobytes())
    assert node.inputs[1].array[0, 0] == 42


@pytest.mark.parametrize("leaves", [False, True])
def test_a_hub_cache_may_share_its_blobs_but_not_lead_elsewhere(tmp_path, leaves):
    save_apart(tmp_path / "saved")
    repository = tmp_path / "cache/models--owner--name"
    snapshot = repository / "snapshots/commit/onnx"
    for folder in snapshot, repository / "blobs":
        folder.mkdir(parents=True)
    for name, digest in {"model.onnx": "1111", "weights.bin": "2222"}.items():
        store = "elsewhere" if leaves and name == "weights.bin" else "cache/blobs"
        blob = tmp_path / store / digest[:2] / digest
        blob.parent.mkdir(parents=True)
        (tmp_path / "saved" / name).rename(blob)
        (repository / "blobs" / digest).symlink_to(blob)
        (snapshot / name).symlink_to(repository / "blobs" / digest)
    if leaves:
        with pytest.raises(ConversionError, match="outside the model's folder"):
            import_onnx(snapshot / "model.onnx")
    else:
        (node,) = graph_of(snapshot / "model.onnx").nodes
        np.testing.assert_array_equal(node.inputs[1].array, WEIGHTS)


def test_a_download_cache_of_links_is_followed(tmp_path):
    save_apart(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in "model.onnx", "weights.bin":
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / name)
    np.testing.assert_array_equal(
        graph_of(tmp_path / "snapshot/model.onnx").nodes[0].inputs[1].array, WEIGHTS
    )


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_weights_outside_the_folder_are_not_read(tmp_path, way):
    (other := tmp_path / "other.bin").write_bytes(WEIGHTS.tobytes())
    location = {"relative": "../other.bin", "absolute": str(other), "link": "link.bin"}[way]
    path = save_apart(tmp_path / "model", location)
    (path.parent / "link.bin").symlink_to(other)
    with pytest.raises(ConversionError, match="outside the model's folder"):
        import_onnx(path)


def test_a_missing_or_cut_data_file_is_named(tmp_path):
    path = save_apart(tmp_path)
    with pytest.raises(ConversionError, match="by its path"):
        import_onnx(path.read_bytes())
    (tmp_path / "weights.bin").write_bytes(bytes(100))
    with pytest.raises(ConversionError, match=r'"weights.bin" is cut short'):
        import_onnx(path)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(ConversionError, match=r'"weights.bin" is missing'):
        import_onnx(path)


def test_a_damaged_file_converts_or_is_refused():
    text = """(float[n, 1, 4, 4] x) => (float[] y) <int64[2] s = {0, -1}> {
        c = Conv <pads=[1, 1, 1, 1], strides=[2, 2]> (x, w)
        r = Reshape (c, s)  y = Softmax (r) }"""
    data = parsed(text, w=noise(1, 1, 2, 2)).SerializeToString()
    for length in range(data.index(b"com.microsoft") - 12):
        with pytest.raises(ConversionError):
            import_onnx(data[:length])
    refused = 0
    for place in range(len(data)):
        for flip in 1, 8, 128:
            try:
                import_onnx(data[:place] + bytes([data[place] ^ flip]) + data[place + 1 :])
            except ConversionError:
                refused += 1
    assert refused > len(data)


def test_one_message_lists_every_unknown_operator_and_attribute():
    model = parsed(
        """(float[2] x, bool c) => (float[2] y) {
            ["stem/conv"] a = com.microsoft.NhwcConv (x)
            b = com.microsoft.NhwcConv (a)
            ["act"] d = Relu <slope=2.0> (b)
            unused = Unheard (x)
            y = If (c) <then_branch = t () => (float[2] r) { ["lower"] r = StringNormalizer (d) },
                        else_branch = e () => (float[2] r) { r = Neg (d) }>
        }"""
    )
    with pytest.raises(ConversionError) as caught:
        import_onnx(model)
    assert [" ".join(line.split()) for line in str(caught.value).splitlines()[:5]] == [
        "cannot convert the model: 3 operators are not supported",
        'com.microsoft.NhwcConv 2 nodes, first "stem/conv"',
        'Relu with slope 1 node, "act"',
        'StringNormalizer 1 node, "lower"',
        'Export without ONNX Runtime\'s graph optimizations, or cut the model before "stem/conv".',
    ]


@pytest.mark.parametrize(
    ("opset", "text", "message"),
    [
        (6, "(float[2] x) => (float[2] y) { y = Add (x, x) }", "before opset 7"),
        (99, "(float[2] x) => (float[2] y) { y = Neg (x) }", "opset is 99"),
        (21, "(string[2] x) => (string[2] y) { y = Identity (x) }", 'input "x".*string'),
        (21, "(seq(float[2]) x) => (int64 y) { y = SequenceLength (x) }", '"x" is not a tensor'),
        (21, "(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct (x) }", "not a tensor"),
        (21, "(float[2] x) => (bfloat16[2] y) { y = Cast <to=16> (x) }", "bfloat16"),
        (21, "(float[] x) => (float[] y) { y = Neg (x) }", "no rank.*input_shapes"),
        (21, "(float[2] x) => (float[2] y) { y = Add (x, z) }", 'nothing.*makes "z"'),
        (21, "(float[2] x) => (float[2] y) { y = Add (x, z)  z = Neg (y) }", "its own result"),
        (21, "(float[2] x) => (float[2] y) { y = Add (x) }", "do not fit"),
        (21, '(float[2, 3] x) => (float[] y) { ["fc"] y = MatMul (x, x) }', '"fc".*inner sizes'),
        (21, "(float[2] x, int64[n] s) => (float[] y) { y = Reshape (x, s) }", "not fixed"),
        (21, '(float[2] x) => (float[2] y) { y = Gelu <approximate="no"> (x) }', "none, tanh"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(opset, text, message):
    with pytest.raises(ConversionError, match=message):
        import_onnx(parsed(text, opset))


def test_nodes_need_not_be_in_order():
    model = parsed("(float[1] x) => (float[1] y) { y = Sub (a, b)  b = Neg (a)  a = Abs (x) }")
    assert converted(model)(np.float32([-2]))[0] == 4


def test_an_initializer_that_is_also_an_input_is_a_weight():
    model = dense()
    model.graph.input.append(helper.make_tensor_value_info("w", 1, WEIGHTS.shape))
    assert [port.name for port in graph_of(model).input_ports] == ["x"]


def test_sparse_and_bfloat16_weights_are_read():
    model = parsed("(float[2, 2] x) => (float[] y) { f = Cast <to=1> (b)  y = Sum (x, s, f) }")
    values, places = (
        onnx.numpy_helper.from_array(x, "s") for x in (np.float32([5]), np.int64([2]))
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 2]))
    model.graph.initializer.append(helper.make_tensor("b", 16, [2], [0.5, -2]))
    assert converted(model)(np.zeros((2, 2), np.float32))[0].tolist() == [[0.5, -2], [5.5, -2]]


@pytest.mark.parametrize("name", ["?", "None", "-1", "dynamic", ""])
def test_a_placeholder_name_does_not_tie_axes_together(name):
    model = parsed("(float[a, a] x) => (float[] y) { y = Transpose (x) }")
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = name
    assert converted(model)(noise(2, 3))[0].shape == (3, 2)
    assert len(set(graph_of(model).inputs[0].shape)) == 2


def test_pinned_shapes_reach_other_inputs_and_give_a_rank():
    model = parsed("(float[n, 3] a, float[n, 3] b, float[] c) => (float[] y) { y = Sum (a, b, c) }")
    graph = graph_of(model, input_shapes={"a": [5, 3], "c": [3]})
    assert [x.shape for x in (*graph.inputs, *graph.outputs)] == [(5, 3), (5, 3), (3,), (5, 3)]
    with pytest.raises(ConversionError, match='no input "d"'):
        graph_of(model, input_shapes={"c": [3], "d": [1]})


def test_layers_labels_and_metadata_keep_the_source_names():
    model = parsed('(float[1] x) => (float[1] y) { ["first"] a = Shrink (x)  y = Neg (a) }')
    helper.set_model_props(model, {"author": "someone"})
    program = import_onnx(model)
    *inner, last = program.signatures["main"].nodes
    assert {node.layer for node in inner} == {"first"}
    assert (last.layer, last.inputs[0].label.name) == ("y", "a")
    assert program.metadata == {"author": "someone"}


def test_a_name_cannot_add_a_line_to_the_list_of_unknown_operators():
    model = parsed("(float[2] x) => (float[2] y) { y = Unheard (x) }")
    model.graph.node[0].name = model.graph.node[0].op_type = "first\nsecond"
    with pytest.raises(ConversionError) as caught:
        import_onnx(model)
    assert len(str(caught.value).splitlines()) == 3
