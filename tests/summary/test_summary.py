"""What is written is read back with TensorBoard's own reader."""

import io
import subprocess
import sys

import numpy as np
import pytest
from google.protobuf import text_format
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.projector import ProjectorConfig
from tensorboard.util.tensor_util import make_ndarray

import edgeflow as ef


@pytest.fixture
def read(tmp_path):
    """Makes a default writer. The result flushes it and reads its folder."""
    writer = ef.summary.create_file_writer(tmp_path)
    with writer.as_default():
        yield lambda: writer.flush() or EventAccumulator(str(tmp_path)).Reload()
    writer.close()


def test_scalars_keep_their_tags_and_steps(read):
    for step in range(50):
        assert ef.summary.scalar("loss (é)/train", ef.constant(step / 2), step=ef.Variable(step))
    assert [(e.step, e.value) for e in read().Scalars("loss (é)/train")] == [
        (i, i / 2) for i in range(50)
    ]


def test_histograms_count_the_finite_values(read):
    ef.summary.histogram("weights", [0, 0.5, 1.5, 4, np.nan, np.inf], step=1, buckets=4)
    ef.summary.histogram("zeros", np.zeros(3), step=1)
    ef.summary.histogram("nothing", [], step=1)
    events = read()
    stored = events.Histograms("weights")[0].histogram_value
    assert (stored.bucket_limit, stored.bucket, stored.sum) == ([1, 2, 3, 4], [2, 1, 0, 1], 6)
    assert sum(events.Histograms("zeros")[0].histogram_value.bucket) == 3


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_images_keep_their_pixels(read, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 2, 3, channels))
    ef.summary.image("digits", pixels / 255, step=0, max_outputs=2)
    events = read()
    assert events.Tags()["images"] == ["digits/0", "digits/1"]
    decoded = Image.open(io.BytesIO(events.Images("digits/1")[0].encoded_image_string))
    np.testing.assert_array_equal(np.atleast_3d(decoded), pixels[1])


def test_an_embedding_has_one_line_for_each_label(read, tmp_path):
    ef.summary.embedding('words/"all"', np.eye(3), ["a\tb\n", "", "é"])
    config = text_format.Parse((tmp_path / "projector_config.pbtxt").read_text(), ProjectorConfig())
    (entry,) = config.embeddings
    np.testing.assert_array_equal(np.loadtxt(tmp_path / entry.tensor_path), np.eye(3))
    assert (tmp_path / entry.metadata_path).read_text("utf-8").splitlines() == ["a b ", "''", "é"]


def test_a_function_writes_a_summary_on_each_call(read):
    step = ef.Variable(0)
    log = ef.function(lambda x: ef.summary.scalar("loss", x * 2, step.assign_add(1)))
    with pytest.warns(UserWarning, match="writing a summary"):
        log(ef.constant(1.0)), log(ef.constant(2.0))
    assert [(each.step, each.value) for each in read().Scalars("loss")] == [(1, 2), (2, 4)]


def test_a_functions_graph_is_connected_and_has_shapes(read):
    weights = ef.Variable(np.ones((3, 2), np.float32))
    ef.summary.graph(ef.function(lambda x: ef.exp(x @ weights), [ef.TensorSpec([None, 3])]))
    nodes = {node.op: node for node in read().Graph().node}
    assert list(nodes["matmul"].input) == [nodes["Placeholder"].name, nodes["Const"].name]
    assert list(nodes["Identity"].input) == [nodes["exp"].name]
    assert [d.size for d in nodes["exp"].attr["_output_shapes"].list.shape[0].dim] == [-1, 2]


def test_the_default_writer_and_its_step(tmp_path):
    assert not ef.summary.scalar("lost", 1, step=0)
    first, second = (ef.summary.create_file_writer(tmp_path) for _ in range(2))
    for writer, tag in (first, "a"), (second, "b"):
        with writer.as_default(step=7):
            ef.summary.scalar(tag, 1)
        with writer.as_default(), pytest.raises(ValueError, match="needs a step"):
            ef.summary.scalar(tag, 1)
        writer.close()
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [events.Scalars(tag)[0].step for tag in "ab"] == [7, 7]
    with first.as_default(), pytest.raises(ValueError, match="closed"):
        ef.summary.scalar("a", 1, step=0)


def test_a_writer_that_is_never_closed_loses_nothing(tmp_path):
    program = """import edgeflow as ef
ef.summary.create_file_writer(".").set_as_default()
ef.summary.scalar("last", 2, step=1)"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert EventAccumulator(str(tmp_path)).Reload().Scalars("last")[0].value == 2


def test_text_is_a_tensor_for_the_text_plugin(read):
    ef.summary.text("table", [["a", "é"]], step=2, description="Two *cells*")
    events = read()
    (event,) = events.Tensors("table")
    assert (event.step, make_ndarray(event.tensor_proto).tolist()) == (2, [[b"a", "é".encode()]])
    assert list(events.PluginTagToContent("text")) == ["table"]
    assert events.SummaryMetadata("table").summary_description == "Two *cells*"


def test_flush_writes_out_the_default_writer_with_the_descriptions(read, tmp_path):
    ef.summary.scalar("loss", 1, 0, "of a scalar")
    ef.summary.histogram("weights", [1], 0, description="of a histogram")
    ef.summary.image("digit", np.ones((1, 2, 2, 1)), 0, description="of an image")
    ef.summary.flush()
    events = EventAccumulator(str(tmp_path)).Reload()
    stored = [events.SummaryMetadata(x).summary_description for x in ("loss", "weights", "digit")]
    assert stored == ["of a scalar", "of a histogram", "of an image"]
