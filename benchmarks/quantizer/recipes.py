"""Holds the importer to LiteRT on every file that ai-edge-quantizer's stock recipes make.

    python -m venv ~/quantizer && ~/quantizer/bin/pip install ai-edge-quantizer .
    ~/quantizer/bin/python benchmarks/quantizer/recipes.py FOLDER

FOLDER has the float models of make_models.py, and gets the quantized ones. The exit status is 1 if
any file converts and disagrees.
"""

import contextlib
import inspect
import io
import json
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import ai_edge_quantizer
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_quantizer import recipe as recipe_functions
from ai_edge_quantizer.calibrator import CalibrationMode

import edgeflow_runtime
from edgeflow_converter import ConversionError, convert

SAMPLES = 16
VOCABULARY = 48
# Of the outputs' variation. Engines round 8-bit activations differently, and a fault gives near 1.
TOLERANCE = 0.05

Recipe = list[dict[str, Any]]


def stock_recipes() -> Iterator[tuple[str, Recipe]]:
    """The functions of `ai_edge_quantizer.recipe`, and the package's JSON files."""
    found = {
        name: function()
        for name, function in inspect.getmembers(recipe_functions, inspect.isfunction)
        if not name.startswith("_")
    }
    for path in sorted(Path(ai_edge_quantizer.__file__).with_name("recipes").glob("*.json")):
        found[path.stem] = json.loads(path.read_text())
    # The stock recipes spell the rotation out in builtin operators. This is its custom operator.
    for bits in 4, 8:
        function = getattr(recipe_functions, f"dynamic_wi{bits}c_afp32")
        found[f"custom_hadamard_wi{bits}"] = function(algorithm_key="HADAMARD_ROTATION")
    for name, recipe in found.items():
        if isinstance(recipe, list):
            yield name, recipe
        else:  # one for each part of a language model, or the name of a file that is listed itself
            parts = recipe.items()
            yield from ((f"{name}.{part}", x) for part, x in parts if isinstance(x, list))


def samples_for(path: Path, seed: int) -> list[np.ndarray]:
    (detail,) = Interpreter(str(path)).get_input_details()
    generator, shape = np.random.default_rng(seed), (SAMPLES, *detail["shape"])
    if detail["dtype"] == np.int32:
        return list(generator.integers(VOCABULARY, size=shape, dtype=np.int32))
    return list(generator.normal(size=shape).astype(np.float32))


def quantize(source: Path, recipe: Recipe, target: Path) -> None:
    quantizer, ranges = ai_edge_quantizer.Quantizer(str(source), recipe), None
    with contextlib.redirect_stdout(io.StringIO()):
        if quantizer.need_calibration:
            ((key, ports),) = Interpreter(str(source)).get_signature_list().items()
            feeds = [{ports["inputs"][0]: x} for x in samples_for(source, seed=0)]
            mode = CalibrationMode.CALIBRATION_PROFILER_BASED  # the default one fails on the LSTM
            ranges = quantizer.calibrate({key: feeds}, num_threads=1, mode=mode)
        target.write_bytes(quantizer.quantize(ranges, enable_progress_report=False).quantized_model)


def as_input(x: np.ndarray, detail: dict[str, Any]) -> np.ndarray:
    scale, zero_point = detail["quantization"]
    if not scale:
        return x
    limits = np.iinfo(detail["dtype"])
    return np.clip(np.rint(x / scale) + zero_point, limits.min, limits.max).astype(detail["dtype"])


def run_litert(path: Path, samples: list[np.ndarray], resolver: OpResolverType) -> np.ndarray:
    engine = Interpreter(str(path), num_threads=1, experimental_op_resolver_type=resolver)
    engine.allocate_tensors()
    (source,), (result,) = engine.get_input_details(), engine.get_output_details()
    outputs = []
    for x in samples:
        engine.set_tensor(source["index"], x)
        engine.invoke()
        outputs.append(engine.get_tensor(result["index"]))
    return np.array(outputs, np.float64)


def on_litert(path: Path, samples: list[np.ndarray]) -> np.ndarray | None:
    """With XNNPACK, else without. In a process of its own, since some files make LiteRT abort."""
    for resolver in OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES:
        with (
            ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process,
            contextlib.suppress(RuntimeError, ValueError, BrokenProcessPool),
        ):
            return process.submit(run_litert, path, samples, resolver).result()
    return None


def judge(source: Path, recipe: Recipe, path: Path) -> tuple[str, str]:
    """The outcome, and its detail."""
    try:
        quantize(source, recipe, path)
    except (ValueError, RuntimeError) as error:
        return "not made", str(error)
    (detail,) = Interpreter(str(path)).get_input_details()
    samples = [as_input(x, detail) for x in samples_for(source, seed=1)]
    expected = on_litert(path, samples)
    if expected is None or not np.isfinite(expected).all():
        return "LiteRT fails", "with an error" if expected is None else "with infinities"
    try:
        ours = edgeflow_runtime.Interpreter(convert(path, path.with_suffix(".eflow")).path, 1)
    except ConversionError as error:
        return "refused", str(error)
    actual = np.array([ours(x) for x in samples], np.float64)
    distance = np.linalg.norm(actual - expected) / np.linalg.norm(expected - expected.mean(0))
    return "agrees" if distance <= TOLERANCE else "DISAGREES", f"{distance:.4f}"


def main(folder: Path) -> bool:
    (folder / "quantized").mkdir(exist_ok=True)
    outcomes: Counter[str] = Counter()
    for source in sorted(folder.glob("*.tflite")):
        for name, recipe in stock_recipes():
            path = folder / "quantized" / f"{source.stem}.{name}.tflite"
            outcome, detail = judge(source, recipe, path)
            outcomes[outcome] += 1
            print(f"{path.stem:64} {outcome:12} {' '.join(detail.split())[:160]}", flush=True)
    print(", ".join(f"{outcome}: {count}" for outcome, count in outcomes.most_common()))
    return outcomes["agrees"] > 0 and not outcomes["DISAGREES"]


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
