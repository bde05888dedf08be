"""Estimates the cycles of the NEON kernels' inner loops with llvm-mca. Nothing is run or timed.

    cmake -S runtime --preset arm64 && cmake --build runtime/build/arm64
    python benchmarks/arm_estimates.py

llvm-mca takes every load to hit the first cache. Peak is the rate at which the same model of the
core can issue the loop's multiplying instructions.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARY = Path(__file__).parents[1] / "runtime/build/arm64/libedgeflow.a"
# LLVM describes the Cortex-A76 as an A57. Its Neoverse N1 is the A76's own pipeline.
MODELS = {"Cortex-A53": "cortex-a53", "Cortex-A76": "neoverse-n1"}
# A title, a pattern for the function's name, and the instruction that multiplies.
KERNELS = [
    ("float product", r"multiply_tiles<6, 4>", "fmla"),
    ("float Winograd product", r"winograd.*accumulate<6, 4>", "fmla"),
    ("float depthwise, its widest window", r"::depthwise_lines", "fmla"),
    ("int8 product", r"multiply\w+<[\w:]*PairDot, (6, )?4>", "smlal"),
    ("int8 product, dot", r"multiply\w+<[\w:]*QuadDot, (6, )?4>", "sdot"),
    ("int8 depthwise 3x3", r"slide<3, 1>", "fmla"),
    ("int8 depthwise 3x3, dot", r"slide<.*QuadDot, 3, 1>", "sdot"),
]
ITERATIONS = 200

Function = list[tuple[int, str]]


def output_of(*command: str, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def functions() -> dict[str, Function]:
    """Each instruction with its address, by the names of the object file and the function."""
    found: dict[str, Function] = {}
    listing = output_of("llvm-objdump-19", "-dC", "--no-show-raw-insn", str(LIBRARY))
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


def main() -> None:
    if not LIBRARY.exists():
        sys.exit(f"build the arm64 preset first: {LIBRARY} is missing")
    known = functions()
    print(f"| Inner loop | Multiplies / instructions | {' | '.join(MODELS)} |")
    print("|---" * (2 + len(MODELS)) + "|")
    for title, pattern, mnemonic in KERNELS:

        def multiplies(loop: list[str], mnemonic: str = mnemonic) -> list[str]:
            return [text for text in loop if text.startswith(mnemonic)]

        found = [x for name, body in known.items() if re.search(pattern, name) for x in loops(body)]
        if not any(map(multiplies, found)):
            sys.exit(f"no function like {pattern} has a loop with {mnemonic}")
        loop = max(found, key=lambda x: (len(multiplies(x)), -len(x)))
        cells = [title, f"{len(multiplies(loop))} / {len(loop)}"]
        for model in MODELS.values():
            if mnemonic == "sdot" and model == "cortex-a53":
                cells.append("not used")
                continue
            taken = figure("Total Cycles", loop, model) / ITERATIONS
            floor = figure("Block RThroughput", multiplies(loop), model)
            cells.append(f"{taken:.0f} cycles, {floor / taken:.0%} of peak")
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
