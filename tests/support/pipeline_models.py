"""Tiny pipelines whose answers can be worked out by hand, for the tests of every binding."""

import functools
from dataclasses import replace
from unittest import mock

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Graph, Port, Program, constant
from edgeflow_converter.ir.provenance import Provenance
from edgeflow_converter.ir.task import Answer, Medium, PipelineEntry
from edgeflow_converter.passes import optimize
from edgeflow_converter.pipelines.assembly import sample_inputs
from edgeflow_converter.pipelines.text import TextSteps
from edgeflow_converter.serialization import writer
from support.device_models import sample_model, sample_program, written

COLOURS = ("red", 'gr"ün', "青 🔵")
WORDS = ("?", "<s>", "one", "二")


def pipeline_program(medium, answer, outputs_of, labels=None, text=None):
    """`outputs_of` takes the medium's inputs by name, and gives the outputs by name."""
    sample = sample_inputs(medium)
    outputs = {name: constant(y) for name, y in outputs_of(**sample).items()}
    ports = tuple(map(Port, sample)), tuple(map(Port, outputs))
    graph = Graph(tuple(sample.values()), tuple(outputs.values()), *ports)
    signatures = optimize(Program({"pipeline": graph})).signatures
    entry = PipelineEntry(medium, answer)
    return Program(signatures, provenance=Provenance(labels=labels), text=text, pipeline=entry)


def pipeline_model(*arguments, **options):
    return written(pipeline_program(*arguments, **options))


def floats(x):
    return arrays.cast(x, np.float32)


def channel_sums(pixels):
    return {"scores": arrays.reduce(p.reduce_sum, floats(pixels), (0, 1))}


@functools.cache
def colour_model(labels=COLOURS):
    """A class for each channel, whose score is the channel's sum."""
    return pipeline_model(Medium.IMAGE, Answer.CLASSES, channel_sums, labels)


@functools.cache
def pixel_model():
    """Gives the pixels that reached it."""
    return pipeline_model(Medium.IMAGE, Answer.VALUES, lambda pixels: {"values": floats(pixels)})


@functools.cache
def detector_model():
    """Finds a thing in each pixel of the first row: red is its class, green its score, and its box
    is blue times (1, 2, 3, 4)."""

    def detections(pixels):
        red, green, blue = (arrays.take(arrays.take(pixels, 0), c, 1) for c in range(3))
        boxes = arrays.expand_dims(floats(blue), 1) * np.float32([1, 2, 3, 4])
        return {"classes": arrays.cast(red, np.int32), "scores": floats(green), "boxes": boxes}

    return pipeline_model(Medium.IMAGE, Answer.DETECTIONS, detections, COLOURS)


@functools.cache
def sound_model():
    """Gives the sample rate, and then the samples that reached it."""

    def echo(samples, sample_rate):
        rate = arrays.reshape(floats(sample_rate), [1])
        return {"values": arrays.concatenate([rate, samples], 0)}

    return pipeline_model(Medium.AUDIO, Answer.VALUES, echo)


@functools.cache
def text_tables():
    """A word's id is its place in WORDS. A text begins with <s>, and has at most four tokens."""
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return TextSteps(tokenizer.to_str(), max_length=4).text


@functools.cache
def word_model(answer=Answer.VALUES):
    """Counts each of WORDS in a text, as values or as the scores of classes."""

    def counts(ids):
        matches = p.equal(arrays.expand_dims(ids, 1), np.arange(len(WORDS), dtype=np.int32))
        name = "values" if answer is Answer.VALUES else "scores"
        return {name: arrays.reduce(p.reduce_sum, floats(matches), 0)}

    return pipeline_model(Medium.TEXT, answer, counts, WORDS, text_tables())


def toy_models():
    return {
        "colour": colour_model(),
        "pixel": pixel_model(),
        "detector": detector_model(),
        "sound": sound_model(),
        "word": word_model(),
    }


def write_toy_models(folder):
    """Each as NAME.eflow, and a model without a pipeline as other.eflow."""
    for name, model in {**toy_models(), "other": sample_model()}.items():
        (folder / f"{name}.eflow").write_bytes(model)


def first_version_model(labels_entry):
    """A file as version 0.1 wrote it: with no provenance, and its labels as text."""
    with mock.patch.object(writer, "encode_provenance", return_value=None):
        return written(replace(sample_program(), metadata={"labels": labels_entry}))
