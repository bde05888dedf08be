"""Measure how often `verify` is right: on correct conversions, and on ones with a fault put in.

    python benchmarks/zoo/verdict.py [--faults N] [NAME[:MODE] ...]

A fault counts if, without any rounding of ours, it changes over 5% of the answers, or an output by
over 5% of its variation. Half of the faults are in the file alone, as a wrong pass would leave
them. The others are in the imported graph too, as a wrong importer's would be. The exit status is 1
if a correct conversion without `quantize` fails, or if under 99% of the faults do.
"""

from __future__ import annotations

import argparse
import itertools
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from faults import faults
from race import ZOO

from edgeflow_converter import convert
from edgeflow_converter.importers.registry import import_source
from edgeflow_converter.ir import Program
from edgeflow_converter.parity import Verification
from edgeflow_runtime import Interpreter

TRIALS = [
    *("resnet8", "resnet8:float16", "resnet8:dynamic", "resnet8:int8", "resnet8_int8"),
    *("kws_int8", "kws_hybrid", "anomaly_int8"),
    *("mobilenet_v3_small", "mobilenet_v3_small:dynamic", "mobilenet_v3_small:int8"),
    *("mobilenet_v2", "mobilenet_v2_int8"),
    *("minilm", "minilm:dynamic", "minilm_int8"),
]
SAMPLES = 6
SIGNIFICANT = 0.05

Feeds = dict[str, np.ndarray]


def source_of(name: str) -> Path:
    return next(
        path for kind in ("onnx", "tflite") if (path := ZOO / name / f"model.{kind}").exists()
    )


def samples_of(name: str, program: Program) -> list[Feeds]:
    """The zoo's one input, shifted about, with padding at the end of any attention mask."""
    random = np.random.default_rng(0)
    ports = next(iter(program.signatures.values())).input_ports
    given = dict(
        zip((port.name for port in ports), np.load(ZOO / name / "inputs.npz").values(), strict=True)
    )

    def varied(key: str, x: np.ndarray) -> np.ndarray:
        if key == "attention_mask":
            return x * (np.arange(x.shape[1]) < random.integers(x.shape[1] // 2, x.shape[1]))
        axes = tuple(axis for axis in range(1, x.ndim) if x.shape[axis] > 3)
        return np.roll(x, [random.integers(x.shape[axis]) for axis in axes], axes)

    return [{key: varied(key, x) for key, x in given.items()} for _ in range(SAMPLES)]


def first_output(path: Path, samples: list[Feeds]) -> np.ndarray:
    model = Interpreter(path)
    outputs = [next(iter(model.run(feeds).values())) for feeds in samples]
    return np.concatenate(outputs).astype(np.float64)


def is_significant(right: np.ndarray, wrong: np.ndarray) -> bool:
    moved = np.linalg.norm(wrong - right) / np.linalg.norm(right - right.mean())
    other_answers = np.mean(wrong.argmax(-1) != right.argmax(-1))
    return bool(not moved <= SIGNIFICANT or other_answers > SIGNIFICANT)


def check_correct(name: str, folder: Path) -> bool:
    """On the zoo's own input and on noise."""
    source, model = source_of(name), folder / "correct.eflow"
    convert(source, model)
    inputs = list(np.load(ZOO / name / "inputs.npz").values())
    reports = [Verification(source, model, data).report for data in (inputs, None)]
    described = (
        f"{x.status}{' (unstable)' * x.unstable} at {x.outputs[0].error_to_variation:.1e}"
        for x in reports
    )
    print(f"{name:<28} correct: {', on noise '.join(described)}", flush=True)
    return all(reports)


def inject(trial: str, count: int, folder: Path) -> Counter[bool]:
    """How many significant faults passed, and how many failed."""
    name, _, mode = trial.partition(":")
    imported = import_source(source_of(name))
    program, engine, model = imported.program, imported.open_engine(), folder / "model.eflow"
    samples = samples_of(name, program)
    options = {"quantize": mode or None, "calibration": samples if mode == "int8" else None}
    right = first_output(convert(program, model).path, samples)
    convert(program, model, **options)
    correct = Verification(program, model, samples, engine=engine).report
    error = correct.outputs[0].error_to_variation
    passed: Counter[bool] = Counter()
    if not correct.passed:  # then any fault would fail too, and prove nothing
        print(f"{trial:<28} left out: without a fault it fails at {error:.1e}", flush=True)
        return passed
    (graph,) = program.signatures.values()
    for fault in itertools.islice(faults(graph, np.random.default_rng(0)), 4 * count):
        faulty = fault.put_into(program)
        if not is_significant(right, first_output(convert(faulty, model).path, samples)):
            continue
        if mode:
            convert(faulty, model, **options)
        source = faulty if passed.total() % 2 else program
        report = Verification(source, model, samples, engine=engine).report
        passed[report.passed] += 1
        if report.passed:
            missed = report.outputs[0].error_to_variation
            print(f"  missed: {fault.kind} in {fault.node.layer[-60:]}, at {missed:.3f}")
        if passed.total() == count:
            break
    print(
        f"{trial:<28} {passed[False]} of {passed.total()} faults fail; "
        f"without one it passes at {error:.1e}",
        flush=True,
    )
    return passed


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="NAME[:MODE]")
    parser.add_argument("--faults", type=int, default=22, help="for each model and mode")
    arguments = parser.parse_args()
    everything = sorted(path.parent.name for path in ZOO.glob("*/inputs.npz"))
    names = (
        [name for name in arguments.trials if ":" not in name] if arguments.trials else everything
    )
    with tempfile.TemporaryDirectory() as folder:
        correct = [check_correct(name, Path(folder)) for name in names]
        trials = (arguments.trials or TRIALS) if arguments.faults else []
        passed = sum((inject(trial, arguments.faults, Path(folder)) for trial in trials), Counter())
    print(f"{sum(correct)} of {len(correct)} correct conversions pass")
    print(f"{passed[False]} of {passed.total()} faults fail")
    return all(correct) and passed[False] >= 0.99 * passed.total()


if __name__ == "__main__":
    sys.exit(not main())
