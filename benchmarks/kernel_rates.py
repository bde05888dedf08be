"""Time single float layers on one thread, as shares of the core's peak.

    [EDGEFLOW_ISA=avx2] python benchmarks/kernel_rates.py [WORD ...]

Words pick the layers whose names hold them. The peak is measured in the same run, which needs a C++
compiler. Before each timing other memory is read, so that the weights start outside the core's own
caches. A layer is credited with the direct sum's arithmetic, so Winograd and skipped zeros can
pass 100%.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, TensorType, Value
from edgeflow_runtime import Interpreter

TURNS = 25
RANDOM = np.random.default_rng(0)


def noise(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def parameter(*shape: int) -> Value:
    return Value(TensorType(np.dtype(np.float32), shape))


def product(rows: int, depth: int, columns: int) -> Graph:
    x = parameter(rows, depth)
    return Graph((x,), (p.matmul(x, noise(depth, columns), noise(columns)),))


def product_after_relu(rows: int, depth: int, columns: int) -> Graph:
    """About a third of what the product reads is not zero. The ReLU's own time is counted."""
    x = parameter(rows, depth)
    return Graph((x,), (p.matmul(p.maximum(x - 0.43, 0), noise(depth, columns)),))


def convolution(
    side: int, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> Graph:
    x = parameter(1, side, side, inputs)
    weights = noise(size, size, inputs // groups, outputs)
    window = {"strides": (stride, stride), "padding": p.Padding.SAME_UPPER, "groups": groups}
    return Graph((x,), (p.convolution(x, weights, noise(outputs), **window),))


def attention(length: int, heads: int, depth: int) -> Graph:
    inputs = tuple(parameter(1, length, heads, depth) for _ in range(3))
    return Graph(inputs, (p.attention(*inputs, scale=depth**-0.5),))


LAYERS: dict[str, Callable[[], Graph]] = {
    "product 512x512x512": partial(product, 512, 512, 512),
    "product 128x384x1536": partial(product, 128, 384, 1536),
    "product, few rows 32x768x3072": partial(product, 32, 768, 3072),
    "product, one row 1x2048x2048": partial(product, 1, 2048, 2048),
    "product, shallow 3136x24x144": partial(product, 3136, 24, 144),
    "product, ragged 784x200x40": partial(product, 784, 200, 40),
    "product after a ReLU 196x1024x256": partial(product_after_relu, 196, 1024, 256),
    "first layer 224x224, 3 to 32, 3x3/2": partial(convolution, 224, 3, 32, 3, 2),
    "direct 56x56, 128 to 128, 3x3/2": partial(convolution, 56, 128, 128, 3, 2),
    "winograd 56x56, 64 to 64": partial(convolution, 56, 64, 64, 3),
    "winograd 14x14, 256 to 256": partial(convolution, 14, 256, 256, 3),
    "winograd 7x7, 512 to 512": partial(convolution, 7, 512, 512, 3),
    "depthwise 28x28x96, 3x3": partial(convolution, 28, 96, 96, 3, groups=96),
    "depthwise 14x14x240, 5x5": partial(convolution, 14, 240, 240, 5, groups=240),
    "grouped 28x28x256, 32 groups, 3x3": partial(convolution, 28, 256, 256, 3, groups=32),
    "narrow 128x128, 16 to 1, 3x3": partial(convolution, 128, 16, 1, 3),
    "attention 128 long, 12 heads of 32": partial(attention, 128, 12, 32),
    "attention 1500 long, 6 heads of 64": partial(attention, 1500, 6, 64),
}


def peak() -> float:
    """Wider vectors than the CPU has are split by the compiler, and then lose to the true width."""
    widths = {"portable": [4], "avx2": [32]}.get(os.environ.get("EDGEFLOW_ISA", ""), [16, 32, 64])
    source = Path(__file__).with_name("peak.cc")
    rates = []
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "peak")
        for width in widths:
            flags = ["-O2", "-march=native", "-ffp-contract=fast", f"-DVECTOR_BYTES={width}"]
            subprocess.run(["c++", *flags, source, "-o", program], check=True)
            rates.append(float(subprocess.check_output([program])))
    return max(rates)


def best_time(graph: Graph) -> tuple[float, float]:
    """Seconds and arithmetic operations."""
    model = Interpreter(compile_program(load_source(graph)), threads=1)
    feeds = {spec.name: noise(*spec.shape) for spec in model.inputs}
    other_memory = np.ones(2 << 20, np.float32)
    turns = []
    for _ in range(TURNS):
        other_memory.max()
        for array in feeds.values():
            array.max()
        nodes = model.profile(feeds)
        turns.append((sum(node.seconds for node in nodes), sum(node.flops for node in nodes)))
    return min(turns)


def main() -> None:
    most = peak()
    print(f"peak: {most:.0f} GFLOP/s")
    for name, make in LAYERS.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            seconds, flops = best_time(make())
            rate = flops / seconds / 1e9
            print(f"{name:38}{seconds * 1e6:9.1f} us{rate:7.0f} GFLOP/s{rate / most:6.0%}")


if __name__ == "__main__":
    main()
