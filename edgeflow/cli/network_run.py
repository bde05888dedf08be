"""`edgeflow run` for a network by itself: tensors in, and tensors out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from edgeflow.cli.results import CLASSES_SHOWN, Results, described, rankings_of
from edgeflow.cli.terminal import UsageError, array_text, progress, say, say_json
from edgeflow.conversion import convertible
from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.ir.task import PipelineEntry
from edgeflow_converter.parity.reading import TensorReader
from edgeflow_converter.parity.tensors import known_signature
from edgeflow_converter.pipelines.feeding import Feeder
from edgeflow_converter.samples import Batch, Files, batches
from edgeflow_converter.samples.batch import names_of
from edgeflow_converter.samples.raw import Raw
from edgeflow_converter.serialization import read_provenance
from edgeflow_runtime import Interpreter, Model

_BATCH_SIZE = 32


class NetworkRun:
    def __init__(self, path: str, model: Model, signature: str | None, threads: int | None) -> None:
        self._path, self._provenance = path, read_provenance(path)
        self._interpreter = Interpreter(model, threads=threads)
        self._signature = known_signature(signature, self._interpreter.signatures)
        self._ports = self._interpreter.signatures[self._signature]
        self._collected = Results()
        self._has_inner_tensors = False

    def through_steps(self, samples: Iterable[Raw], entry: PipelineEntry) -> Iterator[Batch]:
        return Feeder.of_file(self._path, self._interpreter, entry).batches(samples)

    def data_in(self, files: Files | None) -> object:
        ports = self._ports
        if files is not None:
            stored = self._provenance.scaling
            return replace(files, independent_rows=ports.independent_rows, stored=stored)
        if ports.inputs:
            raise UsageError(f"give a file for the model's input {names_of(ports.inputs)}")
        return {}

    def run(self, data: object, tensors: Sequence[str] | None, source: str | None) -> None:
        imported, reader = convertible(source).source if source else None, None
        if tensors:
            reader = TensorReader(self._interpreter, self._path, self._signature, tensors, imported)
            self._has_inner_tensors = True
        batch_size = _BATCH_SIZE if self._ports.independent_rows else None
        with progress("running", "samples") as advance:
            for batch in batches(data, self._ports.inputs, batch_size=batch_size):
                if reader is None:
                    results = self._interpreter.run(batch.feeds, self._signature)
                else:
                    found, results = reader.run(batch.feeds)
                    results |= {name: x for name, x in found.items() if name not in results}
                self._collected.add(batch, results)
                advance(batch.count)

    def report(self, output: str | None, top: int | None, as_json: bool) -> None:
        if output:
            self._collected.save(output)
        outputs, samples = self._collected.joined(), self._collected.sample_files
        labels = self._provenance.labels or ()
        rankings = rankings_of(outputs, self._ports.outputs, labels, samples, top or CLASSES_SHOWN)
        is_one_array = output is not None and output.lower().endswith(".npy")
        shown = outputs if is_one_array else outputs | self._collected.origins()
        if as_json:
            arrays = {name: described(array, not output) for name, array in shown.items()}
            classes = [ranking.as_json() for ranking in rankings]
            say_json({"outputs": arrays, "samples": samples, "classes": classes})
            return
        for ranking in rankings:
            say(ranking)
        if output or self._has_inner_tensors or not rankings or len(outputs) > 1:
            for name, array in shown.items():
                say(f"{one_line(name)}: {array.dtype.name}{list(array.shape)}")
                if not output:
                    say(array_text(array))
        if output:
            say(f"wrote {one_line(output)}")
