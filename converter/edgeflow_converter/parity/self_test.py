"""A sample run for the file, with which a device proves that it computes what was validated."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, Program
from edgeflow_converter.quantization.calibration import BadSamples, interpreter_of
from edgeflow_converter.samples import Batch, SampleError, batches, by_signature, input_specs
from edgeflow_converter.samples.noise import noise_candidates
from edgeflow_converter.serialization import SelfTest
from edgeflow_runtime import InputError, Interpreter

_FNV_OFFSET = 0xCBF29CE484222325
_FNV_PRIME = 0x100000001B3
_LOW_64_BITS = 2**64 - 1


def digest_of(outputs: Iterable[Array]) -> int:
    """64-bit FNV-1a over the bytes. All NaNs count as one, since their payloads vary by CPU."""
    digest = _FNV_OFFSET
    for y in outputs:
        plain = np.where(np.isnan(y), y.dtype.type(np.nan), y) if y.dtype.kind == "f" else y
        for byte in plain.tobytes():
            digest = (digest ^ byte) * _FNV_PRIME & _LOW_64_BITS
    return digest


def _runs(
    interpreter: Interpreter, name: str, candidates: Iterable[Batch]
) -> Iterator[tuple[list[Array], list[Array]]]:
    """The inputs and outputs of those that the model takes."""
    for batch in candidates:
        inputs = [batch.feeds[spec.name] for spec in interpreter.signatures[name].inputs]
        interpreter.reset_state()
        try:
            yield inputs, list(interpreter.run(batch.feeds, name).values())
        except InputError:
            continue


def self_tests(source: Program, finished: Program, data: object) -> list[SelfTest]:
    """If `data` is True, on noise for each signature that takes it; else on its first sample."""
    interpreter, tests = interpreter_of(finished), []
    given = dict.fromkeys(finished.signatures) if data is True else by_signature(data, finished)
    for name, samples in given.items():
        if not finished.signatures[name].output_ports:  # it only sets states
            continue
        specs = input_specs(finished.signatures[name])
        try:
            if data is True:
                noise = noise_candidates(source.signatures[name], specs, 1)
                candidates: Iterable[Batch] = (runs[0] for runs in noise)
            else:
                candidates = [next(batches(samples, specs, batch_size=1, finite=True))]
        except SampleError as error:
            raise BadSamples(f"bad data for the self-test: {error}") from None
        for inputs, outputs in _runs(interpreter, name, candidates):
            # NaN would hide whatever went wrong before it.
            if data is not True or not any(np.isnan(y).any() for y in outputs):
                tests.append(SelfTest(name, inputs, digest_of(outputs)))
                break
    if not tests:
        what = "noise: give a real input as self_test=" if data is True else "the given sample"
        raise ConversionError(f"cannot store a self-test, since the model does not run on {what}")
    return tests
