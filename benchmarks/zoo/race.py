"""Time edgeflow beside LiteRT, ONNX Runtime, OpenVINO, MNN and ncnn on the zoo's models.

    python benchmarks/zoo/race.py [NAME ...] [--threads 1] [--busy 0] [--edgeflow VENV]

Each engine lives in its own process and the processes take turns, so that a noisy spell hits
all of them. An engine whose outputs are wrong is not timed. `speed`, `start` and `memory` are the
best peer's figure over edgeflow's: above 1, edgeflow leads.
"""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ["OPENBLAS_NUM_THREADS"] = "1"

ZOO = Path(os.environ.get("EDGEFLOW_ZOO", "~/.cache/edgeflow-zoo")).expanduser()
PEERS = {
    "litert": [".tflite"],
    "onnxruntime": [".onnx"],
    "openvino": [".onnx", ".tflite"],
    "mnn": [".onnx", ".tflite"],
    "ncnn": [".onnx"],
}
# Read by its path, since the peers' environment has no edgeflow.
MOBILE = runpy.run_path(str(Path(__file__).parents[2] / "edgeflow/cli/mobile_engines.py"))
TURN_SECONDS = 0.25
STARTS = 3
# An int8 model amplifies a rounding tie; each bound is above what two right engines differ by.
TOLERANCES = {"resnet50_int8": 0.035, "resnet8_int8": 0.12, "minilm_int8": 0.12}
PEER_TOLERANCE = 0.25  # a peer whose int8 sums saturate is still what a user might pick
SETTLE_SECONDS = 0.1  # lets the last engine's spinning threads park

Run = Callable[[], list[Any]]
Load = Callable[[str, int, dict[str, Any]], Run]
Figures = dict[str, float]


def litert() -> Load:
    from ai_edge_litert.interpreter import Interpreter

    def load(path: str, threads: int, inputs: dict[str, Any]) -> Run:
        model = Interpreter(path, num_threads=threads)
        model.allocate_tensors()
        feeds = [
            (d["index"], x) for d, x in zip(model.get_input_details(), inputs.values(), strict=True)
        ]
        fetches = [d["index"] for d in model.get_output_details()]

        def run() -> list[Any]:
            for index, x in feeds:
                model.set_tensor(index, x)
            model.invoke()
            return [model.get_tensor(index) for index in fetches]

        return run

    return load


def onnxruntime() -> Load:
    import onnxruntime as ort

    def load(path: str, threads: int, inputs: dict[str, Any]) -> Run:
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda: session.run(None, inputs)

    return load


def openvino() -> Load:
    sys.modules["openvino_telemetry"] = None  # keeps it from reporting usage
    import openvino as ov

    def load(path: str, threads: int, inputs: dict[str, Any]) -> Run:
        config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
        config |= {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
        request = ov.Core().compile_model(path, "CPU", config).create_infer_request()
        arrays = list(inputs.values())
        return lambda: list(request.infer(arrays, share_inputs=True, share_outputs=True).values())

    return load


def mnn() -> Load:
    import MNN  # noqa: F401 (here, so that importing it is not timed)

    return MOBILE["load_mnn"]


def ncnn() -> Load:
    import ncnn  # noqa: F401

    return MOBILE["load_ncnn"]


def edgeflow() -> Load:
    from edgeflow_runtime import Interpreter

    def load(path: str, threads: int, inputs: dict[str, Any]) -> Run:
        model = Interpreter(path, threads=threads)
        feeds = {spec.name: x for spec, x in zip(model.inputs, inputs.values(), strict=True)}
        return lambda: list(model.run(feeds).values())

    return load


ENGINES = {each.__name__: each for each in (litert, onnxruntime, openvino, mnn, ncnn, edgeflow)}


def relative_error(outputs: list[Any], expected: list[Any]) -> float:
    """The worst output's error norm over its own norm."""
    if [np.shape(y) for y in outputs] != [e.shape for e in expected]:
        return float("inf")
    pairs = [
        (np.asarray(y, np.float64), e.astype(np.float64))
        for y, e in zip(outputs, expected, strict=True)
    ]
    errors = [np.linalg.norm(y - e) / max(np.linalg.norm(e), 1e-12) for y, e in pairs]
    return float(np.nan_to_num(np.max(errors), nan=np.inf))


def tolerance(name: str) -> float:
    return TOLERANCES.get(name, 0.09 if name.endswith(("_int8", "_hybrid")) else 3e-4)


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def serve_turns(engine: str, path: str, folder: str, threads: str) -> None:
    """The worker: report load figures, then time one turn for each line on standard input."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    inputs = dict(np.load(Path(folder) / "inputs.npz"))
    expected = list(np.load(Path(folder) / "expected.npz").values())
    load = ENGINES[engine]()
    before, started = megabytes("VmRSS"), time.perf_counter()
    run = load(path, int(threads), inputs)
    outputs = run()
    figures = {"start": (time.perf_counter() - started) * 1e3}
    run()
    figures |= {"memory": megabytes("VmHWM") - before, "error": relative_error(outputs, expected)}
    print(json.dumps(figures), file=replies)
    for _ in sys.stdin:
        run()
        times, deadline = [], time.perf_counter() + TURN_SECONDS
        while len(times) < 2 or time.perf_counter() < deadline:
            started = time.perf_counter()
            run()
            times.append(time.perf_counter() - started)
        print(statistics.median(times) * 1e3, file=replies)


def entrants(folder: Path, venv: Path, scratch: Path) -> Iterator[tuple[str, str | Path, Path]]:
    """Yield (engine, python, model file) for every engine that can read this model."""
    files = {path.suffix: path for path in folder.glob("model.*")}
    for engine, suffixes in PEERS.items():
        path = next((files[s] for s in suffixes if s in files), None)
        if path and engine in ("mnn", "ncnn"):
            inputs = dict(np.load(folder / "inputs.npz"))
            try:
                path = MOBILE["converted"](engine, path, inputs, scratch)
            except RuntimeError as error:
                print(f"{folder.name} is raced without {engine}: {error}")
                continue
        if path:
            yield engine, sys.executable, path
    if (venv / "bin/edgeflow").exists():
        source, converted = files.get(".onnx") or files[".tflite"], scratch / "model.eflow"
        converted.unlink(missing_ok=True)
        command = [venv / "bin/edgeflow", "convert", source, "-o", converted, "--no-verify"]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
        yield "edgeflow", venv / "bin/python", converted


def launch(command: list[Any], quiet: bool) -> tuple[subprocess.Popen[str], Figures]:
    """Start a worker several times; return the last one, and the median of their figures."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    pipes["stderr"] = subprocess.DEVNULL if quiet else None
    starts = []
    while True:
        worker = subprocess.Popen(command, text=True, bufsize=1, **pipes)
        if not (line := worker.stdout.readline()):
            return worker, {"error": float("inf")}
        starts.append(json.loads(line))
        if len(starts) == STARTS:
            return worker, {key: statistics.median(s[key] for s in starts) for key in starts[0]}
        worker.communicate()


def race(folder: Path, threads: int, rounds: int, venv: Path, scratch: Path) -> dict[str, Figures]:
    results, workers = {}, {}
    for engine, python, path in list(entrants(folder, venv, scratch)):
        command = [python, __file__, "--worker", engine, path, folder, str(threads)]
        worker, results[engine] = launch(command, quiet=engine in PEERS)
        allowed = PEER_TOLERANCE if engine in PEERS else tolerance(folder.name)
        if results[engine]["error"] <= allowed:
            workers[engine] = worker
        else:
            worker.communicate()
    turns = {engine: [] for engine in workers}
    for _ in range(rounds):
        for engine, worker in workers.items():
            time.sleep(SETTLE_SECONDS)
            print(file=worker.stdin)
            turns[engine].append(float(worker.stdout.readline()))
    for engine, worker in workers.items():
        worker.communicate()
        results[engine]["speed"] = statistics.median(turns[engine])
    return results


def lead(results: dict[str, Figures], figure: str) -> float:
    """The best peer's figure over edgeflow's; 0 where edgeflow did not finish."""
    least = 4 if figure == "memory" else 1e-6  # below 4 MB, resident size is mostly noise
    timed = {engine: max(r[figure], least) for engine, r in results.items() if "speed" in r}
    own = timed.pop("edgeflow", None)
    return min(timed.values()) / own if own and timed else 0.0


def describe(result: Figures) -> str:
    if "speed" not in result:
        return f"failed or wrong (error {result['error']:.1e})"
    line = "{speed:.3f} ms, start {start:.1f} ms, {memory:.0f} MB, error {error:.0e}"
    return line.format(**result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--busy", type=int, default=0, help="programs that spin meanwhile")
    parser.add_argument("--edgeflow", type=Path, default=Path(sys.prefix), help="its virtual env")
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    names = args.names or sorted(path.parent.name for path in ZOO.glob("*/expected.npz"))
    table = {}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as spinners:
        for _ in range(args.busy):
            spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            spinners.enter_context(spinner)
            spinners.callback(spinner.kill)
        for name in names:
            table[name] = race(ZOO / name, args.threads, args.rounds, args.edgeflow, Path(scratch))
            leads = (f"{f} {lead(table[name], f):.2f}x" for f in ("speed", "start", "memory"))
            print(f"{name}: {', '.join(leads)}")
            for engine, result in table[name].items():
                print(f"  {engine:12}{describe(result)}", flush=True)
    if args.json:
        args.json.write_text(json.dumps(table, indent=1))
    for figure in ("memory", "start", "speed"):
        leads = [lead(results, figure) for results in table.values()]
        mean = statistics.geometric_mean(leads) if all(leads) else 0.0
        print(f"{figure} over the best peer: geometric mean {mean:.2f}x, worst {min(leads):.2f}x")


if __name__ == "__main__":
    serve_turns(*sys.argv[2:]) if sys.argv[1:2] == ["--worker"] else main()
