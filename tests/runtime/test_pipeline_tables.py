"""What loading makes of a file's pipeline and labels."""

import json
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from edgeflow_converter.compose import arrays
from edgeflow_converter.ir.task import Answer, Medium, PipelineEntry
from edgeflow_converter.serialization import model_generated as schema
from edgeflow_converter.serialization import writer
from edgeflow_runtime import Model, ModelError, Pipeline
from support.device_models import sample_program, written
from support.pipeline_models import (
    channel_sums,
    first_version_model,
    floats,
    pipeline_model,
    pipeline_program,
)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"signature": 1}, "pipeline's signature is not valid"),
        ({"medium": 3}, "kind of pipeline that this runtime lacks"),
        ({"answer": 4}, "kind of pipeline that this runtime lacks"),
        ({"medium": Medium.TEXT}, "pipeline's list of inputs"),
        ({"medium": Medium.AUDIO}, "pipeline's list of inputs"),
        ({"answer": Answer.DETECTIONS}, "pipeline's list of outputs"),
        ({"answer": Answer.TRANSCRIPT}, "pipeline's answer"),
    ],
)
def test_a_table_that_does_not_fit_its_signature_is_refused_at_load(fields, message):
    table = schema.PipelineT()
    vars(table).update(fields)
    with mock.patch.object(writer, "encode_pipeline", return_value=table):
        model = pipeline_model(Medium.IMAGE, Answer.CLASSES, channel_sums)
    with pytest.raises(ModelError, match=message):
        Model(model)


def test_labels_that_are_not_one_for_each_class_are_refused_at_load():
    with pytest.raises(ModelError, match="number of labels"):
        Model(pipeline_model(Medium.IMAGE, Answer.CLASSES, channel_sums, ("red", "green")))


def test_labels_are_also_held_to_a_number_of_classes_that_only_a_run_shows():
    def each_byte(pixels):
        return {"scores": arrays.reshape(floats(pixels), [-1])}

    pipeline = Pipeline(pipeline_model(Medium.IMAGE, Answer.CLASSES, each_byte, tuple("rgb")))
    assert pipeline(np.uint8([[[1, 2, 3]]]))[0] == ("b", 3)
    with pytest.raises(ModelError, match="6 scores, but it has 3 labels"):
        pipeline(np.zeros((1, 2, 3), np.uint8))


def test_a_text_pipeline_without_a_tokenizer_is_refused_at_load():
    program = pipeline_program(Medium.TEXT, Answer.VALUES, lambda ids: {"values": floats(ids)})
    with pytest.raises(ModelError, match="pipeline's tokenizer"):
        Model(written(program))


def test_a_signature_that_is_no_task_is_refused_at_load():
    entry = PipelineEntry(Medium.IMAGE, Answer.VALUES, "product")
    with pytest.raises(ModelError, match="pipeline's list of inputs"):
        Model(written(replace(sample_program(), pipeline=entry)))


@pytest.mark.parametrize(
    ("classes", "message"), [([0, 1], "2 classes, 1 scores and 1 boxes"), ([-1], "the class -1")]
)
def test_detections_that_make_no_sense_are_an_error(classes, message):
    outputs = {
        "classes": np.int32(classes),
        "scores": np.float32([1]),
        "boxes": np.zeros((1, 4), np.float32),
    }
    model = pipeline_model(Medium.IMAGE, Answer.DETECTIONS, lambda pixels: outputs)
    with pytest.raises(ModelError, match=message):
        Pipeline(model)(np.uint8([[0]]))


def test_a_file_of_the_first_version_has_the_labels_of_its_metadata():
    labels = ("cat", "", '", "', "\\", "猫 🐈", "".join(map(chr, range(1, 128))))
    assert Model(first_version_model(json.dumps(labels, ensure_ascii=False))).labels == labels


@pytest.mark.parametrize(
    "entry", ["", "[]", "cat,dog", "[1, 2]", '["a"', '["a', '["a\\', '["\\u00', '["\\q"]', '["a"]x']
)
def test_a_sources_own_entry_in_such_a_file_gives_no_labels(entry):
    assert Model(first_version_model(entry)).labels == ()


def test_a_later_file_trusts_only_its_provenance():
    assert Model(written(replace(sample_program(), metadata={"labels": '["a"]'}))).labels == ()
