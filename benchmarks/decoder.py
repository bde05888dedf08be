"""Profile a Llama-shaped decoder with random weights, in 4 or 8 bits.

    [EDGEFLOW_ISA=avx2] python benchmarks/decoder.py [--bits 4] [--threads 1] [--width 576] ...

It reads a prompt and then writes tokens. Each node is given the least of its times over the turns.
The defaults are the sizes of SmolLM2-135M.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.caches import KeyValueCaches
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Port, Program, Value, dims, layer, parameter
from edgeflow_runtime import Interpreter

HEAD_DEPTH = 64
BLOCK = 32
RANDOM = np.random.default_rng(0)


def random_weights(depth: int, columns: int, bits: int) -> tuple[np.ndarray, np.ndarray, None]:
    limit = 2 ** (bits - 1)
    scales = RANDOM.standard_normal((depth // BLOCK, columns)) / limit / np.sqrt(depth)
    integers = RANDOM.integers(-limit, limit, (depth, columns), np.int8)
    return integers, scales.astype(np.float16), None


def decoder(sizes: argparse.Namespace) -> Graph:
    heads, shared_heads = sizes.width // HEAD_DEPTH, sizes.shared_heads
    gain = np.ones(sizes.width, np.float32)

    def project(
        name: str, x: Value, columns: int, residual: Value | None = None, **attributes: object
    ) -> Value:
        """Those that add no residual have a norm before them."""
        weights = random_weights(int(dims.element_count(x.shape[-1:])), columns, sizes.bits)
        norm = gain if residual is None else None
        with layer(name):
            return p.rounded_product(
                x, *weights, None, residual, norm, None, block=BLOCK, epsilon=1e-5, **attributes
            )

    def some_heads(x: Value, first: int, count: int) -> Value:
        return p.strided_slice(x, [0, first, 0], [2**31, first + count, HEAD_DEPTH], [1, 1, 1])

    tokens = parameter(np.int32, ("tokens",))
    table = random_weights(sizes.width, sizes.vocabulary, 8)
    caches = KeyValueCaches(sizes.layers, shared_heads, HEAD_DEPTH)
    x = p.compressed_gather(tokens, *table, block=BLOCK)
    for index in range(sizes.layers):
        merged = project("queries, keys and values", x, (heads + 2 * shared_heads) * HEAD_DEPTH)
        merged = p.reshape(merged, [-1, heads + 2 * shared_heads, HEAD_DEPTH])
        queries = some_heads(merged, 0, heads)
        keys = some_heads(merged, heads, shared_heads)
        values = some_heads(merged, heads + shared_heads, shared_heads)
        attended = caches.attend(index, queries, keys, values, scale=HEAD_DEPTH**-0.5)
        x = project("attention's output", p.reshape(attended, [-1, sizes.width]), sizes.width, x)
        gated = project(
            "gate and up", x, 2 * sizes.hidden, gated=True, activation=p.Activation.SWISH
        )
        x = project("down", gated, sizes.width, x)
    with layer("scores"):
        last = p.gather(x, np.int64(-1))
        scores = p.rounded_product(last, *table, None, None, gain, None, block=BLOCK, epsilon=1e-5)
    return caches.kept_by(Graph((tokens,), (scores,), (Port("tokens"),), (Port("scores"),)))


def report(model: Interpreter, past: int, count: int, turns: int) -> float:
    """Prints where a run of `count` tokens after `past` others spends its time; gives that time."""
    model.reset_state()
    model.run({"tokens": np.zeros(max(past, 1), np.int32)})
    profiles = []
    for _ in range(turns):
        model.truncate_cache(past)
        profiles.append(model.profile({"tokens": np.arange(count, dtype=np.int32)}))
    seconds: dict[str, float] = defaultdict(float)
    operations: dict[str, float] = defaultdict(float)
    for times in zip(*profiles, strict=True):
        name = times[0].layer or times[0].op
        seconds[name] += min(each.seconds for each in times)
        operations[name] += times[0].flops
    total = sum(seconds.values())
    print(f"{count} after {past}: {count / total:.0f} tokens a second")
    for name, spent in sorted(seconds.items(), key=lambda item: -item[1]):
        if spent > 0.001 * total:
            rate = operations[name] / spent / 1e9
            print(f"  {name:28}{spent * 1e6:9.0f} us{spent / total:6.1%}{rate:7.0f} GOP/s")
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    defaults = {"bits": 4, "threads": 1, "prompt": 256, "layers": 30, "width": 576}
    defaults |= {"hidden": 1536, "shared-heads": 3, "vocabulary": 49152}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "decoder.eflow")
        size = path.write_bytes(compile_program(Program({"main": decoder(sizes)})))
        model = Interpreter(path, threads=sizes.threads)
        report(model, 0, sizes.prompt, turns=6)
        seconds = report(model, 64, 1, turns=50)
        print(f"A token reads the file's {size / 1e6:.0f} MB at {size / seconds / 1e9:.1f} GB/s")


if __name__ == "__main__":
    main()
