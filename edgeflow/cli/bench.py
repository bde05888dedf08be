"""`edgeflow bench`."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from typer import Argument, Option

from edgeflow.cli import generation, options
from edgeflow.cli.terminal import UsageError, progress, say, say_json
from edgeflow_converter.base.text_tables import format_bytes, format_seconds, format_table, one_line

if TYPE_CHECKING:
    from edgeflow.cli.peers import PeerSummary
    from edgeflow_runtime import NodeTime

_TURNS = 5
# Lets the last engine's spinning threads park.
_SETTLE_SECONDS = 0.1
_MOST_PROFILES = 51


class _LayerTime(TypedDict):
    name: str
    ops: list[str]
    seconds: float
    flops: float
    gflops: float


class _Timing(TypedDict):
    """What --json prints."""

    inputs: dict[str, tuple[int, ...]]
    threads: int
    instruction_set: str
    runs: int
    median_seconds: float
    fastest_seconds: float
    start_seconds: float
    arena_bytes: int
    layers: NotRequired[list[_LayerTime]]
    peers: NotRequired[list[PeerSummary]]


def bench(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A .eflow file, or a source to convert first.")
    ],
    profile: Annotated[bool, Option("--profile", help="Time and GFLOP/s by source layer.")] = False,
    compare: Annotated[
        bool, Option("--compare", help="Race an ONNX or TFLite source on the installed engines.")
    ] = False,
    inputs: options.Inputs = None,
    shape: options.Shapes = None,
    signature: options.Signature = None,
    threads: Annotated[int, Option(min=1, max=1024, metavar="N", help="For every engine.")] = 1,
    seconds: Annotated[float, Option(min=0, metavar="S", help="Time spent on each engine.")] = 1.0,
    as_json: options.Json = False,
) -> None:
    """Time a model, on the first batch of --inputs or on noise.

    For a language model it gives the tokens read and written in a second.
    """
    from edgeflow.cli.peers import installed_peers
    from edgeflow.cli.token_rates import print_token_rates
    from edgeflow.cli.workload import trial_run
    from edgeflow.conversion import convertible
    from edgeflow_converter.conversion import compile_program
    from edgeflow_converter.importers.downloads import local_source
    from edgeflow_converter.importers.formats import source_kind
    from edgeflow_converter.importers.registry import load_source
    from edgeflow_converter.parity.tensors import known_signature
    from edgeflow_converter.samples import Files, batches
    from edgeflow_converter.serialization import read_program
    from edgeflow_runtime import Error, Generator, Interpreter, Model, instruction_set

    if inputs and shape:
        raise UsageError("give --inputs or --shape, not both: the data has its own shape")
    generation.require_converted(model)
    path = local_source(model)
    kind = source_kind(path)
    if compare and kind not in ("onnx", "tflite"):
        raise UsageError("--compare needs an ONNX or TFLite file, which other engines can read too")
    if kind == "eflow" and (loaded := Model(path)).generates_text:
        options.refuse_with(
            "a language model",
            profile=profile or None,
            inputs=inputs,
            shape=shape,
            signature=signature,
        )
        print_token_rates(model, Generator(loaded, threads), threads, seconds, as_json)
        return
    with progress("timing"):
        program = None if kind == "eflow" else load_source(convertible(path).source)
        converted = path if program is None else compile_program(program)
        interpreter = Interpreter(converted, threads=threads)
        name = known_signature(signature, interpreter.signatures)
        if inputs:
            feeds = next(batches(Files(inputs), interpreter.signatures[name].inputs)).feeds
        else:
            graph = (program or read_program(path)).signatures[name]
            try:
                feeds = trial_run(interpreter, graph, name, options.shapes(shape))
            except Error as error:
                raise UsageError(
                    f"{model} does not run on noise: {error}\nGive --shape or --inputs."
                ) from None
        started = time.perf_counter()
        interpreter = Interpreter(converted, threads=threads)
        outputs = interpreter.run(feeds, name)
        start = time.perf_counter() - started
        runs: dict[str, Callable[[], object]] = {"edgeflow": lambda: interpreter.run(feeds, name)}
        peers = (
            installed_peers(path, program, name, feeds, outputs, threads)
            if compare and program
            else []
        )
        times = race(runs | {peer.name: peer.run for peer in peers if peer.run}, seconds)
        own = statistics.median(times["edgeflow"])
        result: _Timing = {
            "inputs": {key: array.shape for key, array in feeds.items()},
            "threads": threads,
            "instruction_set": instruction_set(),
            "runs": len(times["edgeflow"]),
            "median_seconds": own,
            "fastest_seconds": min(times["edgeflow"]),
            "start_seconds": start,
            "arena_bytes": interpreter.arena_bytes,
        }
        if profile:
            count = min(_MOST_PROFILES, max(3, int(seconds / own)))
            result["layers"] = _by_layer([interpreter.profile(feeds, name) for _ in range(count)])
        if compare:
            result["peers"] = [peer.summary(times.get(peer.name), own) for peer in peers]
    if as_json:
        say_json(result)
    else:
        say(_as_text(model, result))


def race(runs: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, list[float]]:
    """Each run's seconds. The engines take turns, so that a noisy spell hits all of them."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(_TURNS):
        for name, run in runs.items():
            if len(runs) > 1:
                time.sleep(_SETTLE_SECONDS)
                run()
            deadline, ended = time.perf_counter() + seconds / _TURNS, 0.0
            while ended <= deadline:
                started = time.perf_counter()
                run()
                ended = time.perf_counter()
                times[name].append(ended - started)
    return times


def _by_layer(profiles: list[list[NodeTime]]) -> list[_LayerTime]:
    """The slowest first. A node's time is its median over the profiles."""
    layers: dict[str, _LayerTime] = {}
    for repeats in zip(*profiles, strict=False):
        node = repeats[0]
        name = node.layer or node.op
        row = layers.setdefault(name, _LayerTime(name=name, ops=[], seconds=0, flops=0, gflops=0))
        if node.op not in row["ops"]:
            row["ops"].append(node.op)
        row["seconds"] += statistics.median(each.seconds for each in repeats)
        row["flops"] += node.flops
    for row in layers.values():
        row["gflops"] = row["flops"] / row["seconds"] / 1e9 if row["seconds"] else 0.0
    return sorted(layers.values(), key=lambda row: -row["seconds"])


def _as_text(model: str, result: _Timing) -> str:
    shapes = ", ".join(f"{name} {list(shape)}" for name, shape in result["inputs"].items())
    threads = f"{result['threads']} thread{'s' if result['threads'] > 1 else ''}"
    lines = [
        one_line(f"{model} on {shapes or 'no inputs'}; {threads}, {result['instruction_set']}"),
        f"  latency  {format_seconds(result['median_seconds'])} "
        f"(median of {result['runs']:,} runs; fastest {format_seconds(result['fastest_seconds'])})",
        f"  start    {format_seconds(result['start_seconds'])} (load and first result)",
        f"  arena    {format_bytes(result['arena_bytes'])}",
    ]
    if "layers" in result:
        lines += ["", _layer_table(result["layers"])]
    if "peers" in result:
        peers = result["peers"]
        lines += ["", _peer_table(result["median_seconds"], peers)]
        lines += [one_line(f"  {x['name']}: {x['problem']}") for x in peers if x["problem"]]
    return "\n".join(lines)


def _layer_table(layers: list[_LayerTime]) -> str:
    total = sum(layer["seconds"] for layer in layers) or 1.0
    rows = [
        [
            layer["name"],
            " ".join(layer["ops"]),
            format_seconds(layer["seconds"]),
            f"{layer['seconds'] / total:.1%}",
            f"{layer['gflops']:.1f}" if layer["flops"] else "",
        ]
        for layer in layers
    ]
    return format_table([["layer", "ops", "time", "share", "GFLOP/s"], *rows], left=2)


def _peer_table(own_seconds: float, peers: list[PeerSummary]) -> str:
    rows = [["edgeflow", format_seconds(own_seconds), "", ""]]
    rows += [
        [
            peer["name"],
            format_seconds(peer["median_seconds"]),
            f"{peer['speedup']:.2f}x",
            "not comparable" if peer["difference"] is None else f"{peer['difference']:.0e}",
        ]
        for peer in peers
        if peer["median_seconds"] is not None
    ]
    return format_table([["engine", "latency", "edgeflow's speed", "outputs differ by"], *rows])
