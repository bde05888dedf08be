"""Running the float model over the calibration data, a batch at a time, to watch its tensors."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, Graph, Program, Value
from edgeflow_converter.quantization import layers
from edgeflow_converter.samples import Batch, SampleError, batches, by_signature, input_specs
from edgeflow_converter.serialization import write_program
from edgeflow_runtime import InputError, Interpreter


class BadSamples(ConversionError, SampleError):
    """Data that a conversion cannot use. It is both kinds of error, for callers of either."""


class Recording:
    """Batches kept in a file: they are needed several times, and a generator gives them once."""

    def __init__(self, given: Iterable[Batch], file: IO[bytes]) -> None:
        self._file = file
        self._batches: list[tuple[tuple[str, ...], int, bool]] = []
        for batch in given:
            for array in batch.feeds.values():
                np.save(file, array, allow_pickle=False)
            self._batches.append((tuple(batch.feeds), batch.count, batch.padded))

    def __iter__(self) -> Iterator[Batch]:
        place = 0
        for names, count, padded in self._batches:
            self._file.seek(place)
            feeds = {name: np.load(self._file) for name in names}
            place = self._file.tell()
            yield Batch(feeds, count, padded=padded)


# The batches of each signature that has data.
Samples = Mapping[str, Iterable[Batch]]


@contextmanager
def recorded(data: object, program: Program) -> Iterator[Samples]:
    with ExitStack() as files:
        samples = {}
        for name, each in ({} if data is None else by_signature(data, program)).items():
            given = batches(each, input_specs(program.signatures[name]), finite=True)
            try:
                samples[name] = Recording(given, files.enter_context(tempfile.TemporaryFile()))
            except SampleError as error:
                raise BadSamples(f"bad calibration data: {error}") from None
        yield samples


def require_finite(value: Value, *measures: Array | float) -> None:
    if not all(np.isfinite(each).all() for each in measures):
        maker = f'"{layers.name_of(value.node)}" gives' if value.node else "a state holds"
        raise ConversionError(
            f"{maker} NaN or infinity on the calibration data, so it has no range; "
            "check that the data is scaled as the model expects"
        )


def interpreter_of(program: Program) -> Interpreter:
    """No pass runs first, so the interpreter numbers the nodes as the program's graphs do."""
    file = io.BytesIO()
    write_program(program, file)
    return Interpreter(file.getvalue())


def watch(
    program: Program,
    samples: Samples,
    values: Collection[Value],
    see: Callable[[Value, Array, int], None],
) -> None:
    """Calls see(value, its array, the batch's samples) for each batch. Arrays are not kept."""
    interpreter = interpreter_of(program)
    for name, given in samples.items():
        graph = program.signatures[name]
        for batch in given:

            def show(made: Sequence[Value], arrays: Sequence[Array], batch: Batch = batch) -> None:
                for value, array in zip(made, arrays, strict=True):
                    if value in values and array.size:
                        see(value, batch.without_padding(array), batch.count)

            def show_node(index: int, arrays: Sequence[Array], graph: Graph = graph) -> None:
                show(graph.nodes[index].outputs, arrays)

            states = interpreter.get_state() if graph.states else {}
            arguments = [batch.feeds[port.name] for port in graph.input_ports]
            show(graph.inputs, arguments + [states[state.name] for state in graph.states])
            with reporting_failure():
                interpreter.trace(batch.feeds, show_node, name)


@contextmanager
def reporting_failure() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ConversionError(f"the model does not run on the calibration data: {error}") from None
