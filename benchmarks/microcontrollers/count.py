"""Counts the instructions of one run of a model on emulated microcontrollers. Nothing is timed.

    cmake -S runtime --preset cortex-m4 && cmake --build runtime/build/cortex-m4
    cmake -S runtime --preset cortex-m55 && cmake --build runtime/build/cortex-m55
    python benchmarks/microcontrollers/count.py ~/.cache/edgeflow-zoo/resnet8_int8

Each model is a folder of the zoo, with one input and one output. The firmware gets the arena that
`edgeflow embed` states, and must give the bytes of this machine.
"""

from __future__ import annotations

import argparse
import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import edgeflow as ef
from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import Interpreter

HERE = Path(__file__).parent
RUNTIME = HERE.parents[1] / "runtime"
EXAMPLE = RUNTIME / "examples/cortex-m4"
BOARDS = {"cortex-m4": "mps2-an386", "cortex-m7": "mps2-an500", "cortex-m55": "mps3-an547"}
# The most that all of these boards have, of code and of data.
MEMORY_BYTES = 512 * 1024


def output_of(*command: str | Path, folder: Path) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout + result.stderr


def multiply_adds(node: Node) -> int:
    """For a batch of one. The zeros that fill up a quad of weights do not count."""
    if node.primitive is p.integer_depthwise:
        depth = math.prod(node.operands.weights.shape[:2])
    elif node.primitive in (p.integer_product, p.dynamic_product):
        channels = node.operands.x.shape[-1] // node.attributes["groups"]
        depth = math.prod(node.attributes["size"]) * channels
    else:
        return 0
    return int(depth * math.prod(node.outputs[0].shape[1:]))


def input_header(x: NDArray[np.generic], output_bytes: int) -> str:
    element, shape = f"EF_{x.dtype.name.upper()}", ", ".join(map(str, x.shape))
    return (
        f"#define OUTPUT_BYTES {output_bytes}\n"
        f"static const _Alignas(8) uint8_t bytes[] = {{{', '.join(map(str, x.tobytes()))}}};\n"
        f"static const ef_tensor input = {{{element}, {x.ndim}, {{{shape}}}, bytes}};\n"
    )


def run_firmware(core: str, library: Path, folder: Path) -> dict[str, int]:
    """What the firmware reports, and the flash that it takes."""
    toolchain = (RUNTIME / f"cmake/toolchains/{core}.cmake").read_text()
    (flags,) = re.findall(r'CMAKE_C_FLAGS_INIT "(.*)"', toolchain)
    output_of(
        *("arm-none-eabi-gcc", *flags.split(), "-Os", f"-I{RUNTIME / 'include'}", f"-I{EXAMPLE}"),
        *("-I.", HERE / "counter.c", EXAMPLE / "board.c", "model.c", library, "-lm"),
        f"-Wl,--gc-sections,--defsym=flash_bytes={MEMORY_BYTES},--defsym=ram_bytes={MEMORY_BYTES}",
        *("--specs=nano.specs", "-nostartfiles", f"-T{EXAMPLE / 'board.ld'}", "-o", "model.elf"),
        folder=folder,
    )
    printed = output_of(
        *("qemu-system-arm", "-M", BOARDS[core], "-icount", "shift=0", "-display", "none"),
        *("-semihosting", "-kernel", "model.elf"),
        folder=folder,
    )
    figures = {name: int(number) for name, number in re.findall(r"^(\w+) (\d+)$", printed, re.M)}
    sizes = output_of("arm-none-eabi-size", "model.elf", folder=folder).splitlines()[1].split()
    return figures | {"flash": int(sizes[0]) + int(sizes[1])}


def measure(source: Path, libraries: dict[str, Path], folder: Path) -> None:
    (original,) = [path for path in source.glob("model.*") if path.suffix in (".tflite", ".onnx")]
    model = ef.convert(original, folder / "model.eflow").path
    with np.load(source / "inputs.npz") as inputs:
        (x,) = inputs.values()
    wanted = Interpreter(model)(x).tobytes()
    (folder / "input.h").write_text(input_header(x, len(wanted)))
    embed = "import edgeflow.cli; edgeflow.cli.main()"
    output_of(sys.executable, "-c", embed, "embed", model, folder=folder)
    (arena,) = re.findall(r"_ARENA_BYTES (\d+)", (folder / "model.h").read_text())
    (graph,) = read_program(model).signatures.values()
    work = sum(map(multiply_adds, graph.nodes))
    print(f"{source.name}: {work:,} multiply-adds, an arena of {int(arena):,} bytes")
    for core, library in libraries.items():
        figures = run_firmware(core, library, folder)
        if (folder / "output.bin").read_bytes() != wanted:
            sys.exit(f"the {core} gave other bytes than this machine")
        code = figures["flash"] - model.stat().st_size - x.nbytes
        print(
            f"  {core}: {figures['instructions'] / work:.2f} for each; "
            f"{figures['instructions']:,} instructions ({figures['first_instructions']:,} in the "
            f"first run); {code:,} bytes of code, {figures['arena_used']:,} of the arena and "
            f"{figures['stack']:,} of stack"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--cores", nargs="+", choices=BOARDS, default=["cortex-m4", "cortex-m55"])
    parser.add_argument(
        "--builds", type=Path, default=RUNTIME / "build", help="holds each core's build folder"
    )
    arguments = parser.parse_args()
    builds = arguments.builds.resolve()
    libraries = {core: builds / core / "libedgeflow.a" for core in arguments.cores}
    for source in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            measure(source, libraries, Path(folder))


if __name__ == "__main__":
    main()
