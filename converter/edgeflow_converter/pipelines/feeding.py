"""Taking photos, texts and sounds through a pipeline's steps, to the network's own inputs."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Array, Graph, Port, Program
from edgeflow_converter.ir.provenance import Scaling
from edgeflow_converter.ir.task import (
    PIPELINE_SIGNATURE,
    PREPROCESS_SIGNATURE,
    Answer,
    Medium,
    PipelineEntry,
    Preprocessing,
    RawSample,
    TextTables,
)
from edgeflow_converter.pipelines.assembly import preprocessing_graph, sample_inputs
from edgeflow_converter.samples import Batch, Files, SampleError
from edgeflow_converter.samples.raw import Raw, raw_samples
from edgeflow_converter.serialization import write_program
from edgeflow_converter.serialization.reader import read_text_tables
from edgeflow_runtime import InputError, Interpreter, Pipeline


def _file_of(program: Program) -> bytes:
    file = io.BytesIO()
    write_program(program, file)
    return file.getvalue()


def _tokenizer(tables: TextTables) -> Pipeline:
    """The runtime's own, as a pipeline whose answer is its ids. Floats hold those exactly."""
    ids = sample_inputs(Medium.TEXT)["ids"]
    graph = Graph((ids,), (arrays.cast(ids, np.float32),), (Port("ids"),), (Port("values"),))
    entry = PipelineEntry(Medium.TEXT, Answer.VALUES)
    return Pipeline(_file_of(Program({PIPELINE_SIGNATURE: graph}, text=tables, pipeline=entry)))


class Feeder:
    """Runs the signatures of `interpreter` that take a sample."""

    def __init__(self, interpreter: Interpreter, medium: Medium, text: TextTables | None) -> None:
        self.medium = medium
        self._interpreter = interpreter
        self._tokenizer = _tokenizer(text) if text and medium is Medium.TEXT else None

    @classmethod
    def of_steps(cls, steps: Preprocessing, source: Program) -> Feeder:
        program = Program({PREPROCESS_SIGNATURE: preprocessing_graph(steps, source)})
        return cls(Interpreter(_file_of(program)), steps.medium, steps.text)

    @classmethod
    def of_file(
        cls, model: str | os.PathLike[str] | bytes, interpreter: Interpreter, entry: PipelineEntry
    ) -> Feeder:
        return cls(interpreter, entry.medium, read_text_tables(model))

    def run(self, raw: Raw, signature: str) -> dict[str, Array]:
        try:
            return self._interpreter.run(self._inputs(raw.sample), signature)
        except InputError as error:
            raise SampleError(f"{raw.name}: {error}") from None

    def batches(self, samples: Iterable[Raw]) -> Iterator[Batch]:
        """The network's inputs, one sample at a time."""
        if PREPROCESS_SIGNATURE not in self._interpreter.signatures:
            raise SampleError("this model runs only as a whole, and not its network alone")
        for raw in samples:
            labels = None if raw.label is None else np.array([raw.label])
            yield Batch(self.run(raw, PREPROCESS_SIGNATURE), 1, labels, (raw.name,))

    def _inputs(self, sample: RawSample) -> dict[str, Array]:
        if isinstance(sample, str):
            assert self._tokenizer is not None
            return {"ids": np.asarray(self._tokenizer(sample), np.int32)}
        if isinstance(sample, tuple):
            return {"samples": sample[0], "sample_rate": np.asarray(sample[1], np.int32)}
        return {"pixels": sample}


def network_data(data: object, source: Program) -> object:
    """Calibration data after the source's steps, unless it holds the network's inputs already."""
    scaling = source.provenance.scaling
    if source.task and not scaling.for_images:
        samples, data = raw_samples(data, source.task.before.medium)
        if samples is not None:
            return Feeder.of_steps(source.task.before, source).batches(samples)
    return with_stored_scaling(data, scaling)


def with_stored_scaling(data: object, scaling: Scaling) -> object:
    data = Files([data]) if isinstance(data, str | os.PathLike) else data
    return replace(data, stored=scaling) if isinstance(data, Files) else data
