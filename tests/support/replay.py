"""Runs models on another build of the runtime, through runtime/tests/replay.c.

Both files are 64-bit numbers and runs of bytes, each run after its length. A tensor is its type,
rank, sizes and bytes. A request is a model, an arena's size, and runs: a signature and its inputs.
A result is a status, and then the outputs or a message.
"""

import functools
import io
import struct
from dataclasses import dataclass

import numpy as np

from edgeflow_runtime import Error, Interpreter
from edgeflow_runtime.specs import DTYPES


@dataclass
class Job:
    """`runs` lists a signature's name and its inputs, for each run of one interpreter."""

    name: str
    model: bytes
    runs: list

    @functools.cached_property
    def here(self):
        """The interpreter after the runs on this machine, and their outputs or messages."""
        return self._run_on(Interpreter(self.model, threads=1))

    @functools.cached_property
    def microcontroller_arena(self):
        interpreter, _ = self._run_on(Interpreter(self.model, 1, instruction_set="portable"))
        return interpreter.arena_bytes

    def _run_on(self, interpreter):
        results = []
        for signature, arrays in self.runs:
            names = [spec.name for spec in interpreter.signatures[signature].inputs]
            try:
                outputs = interpreter.run(dict(zip(names, arrays, strict=True)), signature)
                results.append(list(outputs.values()))
            except Error as error:
                results.append(str(error))
        return interpreter, results


def _numbers(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def write_requests(jobs, path, arena_of=lambda job: job.here[0].arena_bytes):
    with path.open("wb") as file:
        file.write(_numbers(len(jobs)))
        for job in jobs:
            interpreter, _ = job.here
            file.write(_numbers(len(job.model)) + job.model)
            file.write(_numbers(arena_of(job), len(job.runs)))
            for signature, arrays in job.runs:
                file.write(_numbers(list(interpreter.signatures).index(signature)))
                for x in arrays:
                    file.write(_numbers(DTYPES.index(x.dtype), x.ndim, *x.shape, x.nbytes))
                    file.write(x.tobytes())


def _read_result(file):
    def number():
        return struct.unpack("<Q", file.read(8))[0]

    def tensor():
        dtype, shape = DTYPES[number()], [number() for _ in range(number())]
        return np.frombuffer(file.read(number()), dtype).reshape(shape)

    return file.read(number()).decode() if number() else [tensor() for _ in range(number())]


def fingerprint(result):
    """What must be equal on every device. The sign and payload of a NaN need not be."""
    if isinstance(result, str):
        return result
    plain = [np.where(np.isnan(y), np.nan, y) if y.dtype.kind == "f" else y for y in result]
    return [(y.dtype, y.shape, y.tobytes()) for y in plain]


def same_bytes(got, wanted):
    return fingerprint(got) == fingerprint(wanted)


def differences(jobs, path, agree=same_bytes):
    """The runs whose results in the file are not those of this machine."""
    file, found = io.BytesIO(path.read_bytes()), []
    for job in jobs:
        for (signature, _), wanted in zip(job.runs, job.here[1], strict=True):
            got = _read_result(file)
            if not agree(got, wanted):
                found.append(f"{job.name} {signature}: {got if isinstance(got, str) else 'bytes'}")
    return found
