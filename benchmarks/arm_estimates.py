"""Estimates the cycles of the NEON kernels' inner loops with llvm-mca. Nothing is run or timed.

    cmake -S runtime --preset arm64 && cmake --build runtime/build/arm64
    python benchmarks/arm_estimates.py [another build's libedgeflow.a]

The loops are taken from the compiled library, and each is estimated on the cores that run it.
llvm-mca takes every load to hit the first cache. Peak is the rate at which the same model of the
core can issue the loop's multiplying instructions.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LIBRARY = Path(__file__).parents[1] / "runtime/build/arm64/libedgeflow.a"
# LLVM describes the Cortex-A76 as an A57. Its Neoverse N1 is the A76's own pipeline, and its
# Neoverse N2 is the Cortex-A710's.
MODELS = {"A53": "cortex-a53", "A55": "cortex-a55", "A76": "neoverse-n1", "A710": "neoverse-n2"}
ITERATIONS = 200


@dataclass(frozen=True)
class Kernel:
    title: str
    # A pattern for the function's name.
    function: str
    # The instruction that multiplies, and the kernel's multiply-adds for each of those.
    mnemonic: str
    multiply_adds: int
    cores: tuple[str, ...]


# The numbers of platform/cores.h's CoreKind, as they appear in the names of functions.
OTHER, FOR_A53, FOR_A55 = (rf"\(edgeflow::CoreKind\){number}" for number in range(3))
BIG, WITH_DOT = ("A76", "A710"), ("A55", "A76", "A710")
KERNELS = [
    Kernel("float product", rf"multiply_tiles<6, 4, {OTHER}", "fmla", 4, BIG),
    Kernel("float product, in order", rf"multiply_tiles<6, 4, {FOR_A53}", "fmla", 4, ("A53",)),
    Kernel("float product, in order", rf"multiply_tiles<6, 4, {FOR_A55}", "fmla", 4, ("A55",)),
    Kernel("float Winograd product", rf"accumulate<6, 4, {OTHER}", "fmla", 4, BIG),
    Kernel("float Winograd, in order", rf"accumulate<6, 4, {FOR_A53}", "fmla", 4, ("A53",)),
    Kernel("float Winograd, in order", rf"accumulate<6, 4, {FOR_A55}", "fmla", 4, ("A55",)),
    Kernel("float depthwise, its widest window", r"::convolve_run<", "fmla", 4, tuple(MODELS)),
    Kernel("int8 product, in order", r"CortexA53Loop", "smlal", 4, ("A53",)),
    Kernel("int8 product, sdot", r"DotLoop<.*QuadDot, 4>", "sdot", 16, BIG),
    Kernel("int8 product, sdot in order", r"CortexA55Loop", "sdot", 16, ("A55",)),
    Kernel("int8 product, i8mm", r"I8mmLoop<4>", "smmla", 32, ("A710",)),
    Kernel("product in blocks, sdot", r"ByteDot.*UnpackedStrip<1>", "sdot", 16, WITH_DOT),
    Kernel("product in blocks, i8mm", r"I8mmStrip", "smmla", 32, ("A710",)),
    Kernel("int8 depthwise 3x3", r"slide_shorts<3, 1>", "smlal", 4, ("A53",)),
    # A quarter of each dot product's weights are zeros.
    Kernel("int8 depthwise 3x3, sdot", r"LinePairs::compute<true>", "sdot", 12, WITH_DOT),
    Kernel("the same, clamped", r"LinePairs::compute<false>", "sdot", 12, WITH_DOT),
    Kernel("the same, any bias and scale", r"slide<.*QuadDot, 3, 1>", "sdot", 12, WITH_DOT),
]

Function = list[tuple[int, str]]


def output_of(*command: str, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def functions(library: Path) -> dict[str, Function]:
    """Each instruction with its address, by the names of the object file and the function."""
    found: dict[str, Function] = {}
    listing = output_of("llvm-objdump-19", "-dC", "--no-show-raw-insn", str(library))
    for line in listing.splitlines():
        if match := re.search(r"\((\S+)\):\s+file format", line):
            file = match[1]
        elif match := re.match(r"[0-9a-f]+ <(.*)>:$", line):
            body = found[f"{file} {match[1]}"] = []
        elif match := re.match(r" +([0-9a-f]+):\s+([^<]*?)\s*(<|//|$)", line):
            body.append((int(match[1], 16), match[2]))
    return {name: body for name, body in found.items() if "edgeflow::neon::" in name}


def branch_target(instruction: str) -> int | None:
    match = re.match(r"(?:b|b\.\w+|[ct]bn?z)\s.*?0x([0-9a-f]+)$", instruction)
    return int(match[1], 16) if match else None


def loops(function: Function) -> Iterator[list[str]]:
    """The innermost: from a conditional branch's target up to it, with no other such inside."""
    jumps = [(branch_target(text), end) for end, text in function if not re.match(r"b\s", text)]
    spans = [(start, end) for start, end in jumps if start is not None and start < end]
    for start, end in spans:
        if not any(start <= first and last < end for first, last in spans):
            yield [text for address, text in function if start <= address <= end]


def figure(name: str, instructions: list[str], model: str) -> float:
    report = output_of(
        *("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={model}", f"-iterations={ITERATIONS}"),
        given="\n".join(re.sub(r"0x\w+$", ".", x) if branch_target(x) else x for x in instructions),
    )
    return float(report.split(f"{name}:")[1].split()[0])


def multiplies(loop: list[str], kernel: Kernel) -> list[str]:
    return [text for text in loop if text.startswith(kernel.mnemonic)]


def main_loop(kernel: Kernel, known: dict[str, Function]) -> list[str]:
    """The loop with the most multiplications, and of those the shortest."""
    bodies = [body for name, body in known.items() if re.search(kernel.function, name)]
    found = [loop for body in bodies for loop in loops(body) if multiplies(loop, kernel)]
    if not found:
        sys.exit(f"no function like {kernel.function} has a loop with {kernel.mnemonic}")
    return max(found, key=lambda loop: (len(multiplies(loop, kernel)), -len(loop)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Estimates the speed of the NEON inner loops.")
    parser.add_argument("library", nargs="?", type=Path, default=LIBRARY)
    library = parser.parse_args().library
    if not library.exists():
        sys.exit(f"build the arm64 preset first: {library} is missing")
    known = functions(library)
    print("| Inner loop | Core | Multiplies / instructions | Cycles | Of peak | MACs a cycle |")
    print("|---" * 6 + "|")
    for kernel in KERNELS:
        loop = main_loop(kernel, known)
        used = multiplies(loop, kernel)
        for core in kernel.cores:
            taken = figure("Total Cycles", loop, MODELS[core]) / ITERATIONS
            floor = figure("Block RThroughput", used, MODELS[core])
            rate = len(used) * kernel.multiply_adds / taken
            print(
                f"| {kernel.title} | {core} | {len(used)} / {len(loop)} | {taken:.1f} "
                f"| {floor / taken:.0%} | {rate:.2f} |"
            )


if __name__ == "__main__":
    main()
