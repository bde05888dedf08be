"""Processors that the runtime is tested on, real or emulated."""

import functools
import re
from dataclasses import dataclass

import pytest

from support.instruction_sets import INSTRUCTION_SETS, require_instruction_set
from support.native_builds import RUNTIME, build, run
from support.replay import differences, write_requests


@dataclass(frozen=True)
class Target:
    build: str
    emulator: tuple = ()
    # The set that must run. By default it is the fastest.
    instruction_set: str = ""

    def run(self, program, *arguments, **options):
        if self.instruction_set and self.build != "arm64":
            require_instruction_set(self.instruction_set)
        environment = {"EDGEFLOW_ISA": self.instruction_set}
        command = [*self.emulator, build(self.build, program) / program, *arguments]
        return run(*command, environment=environment, timeout=3000, **options)

    def differences(self, jobs, folder, threads=1):
        """The runs that give other bytes here than in this process."""
        write_requests(jobs, folder / "requests")
        used = self.run("replay", "requests", "results", threads, cwd=folder).split()[-1]
        assert self.instruction_set in (used, "")
        return differences(jobs, folder / "results")


CORES = {
    core: Target("arm64", ("qemu-aarch64", "-cpu", core), "neon")
    for core in ("cortex-a53", "cortex-a76")
}
# With the cores that differ from those only in a few loops. qemu 7 has no Cortex-A55, so an A76,
# which has the same instructions, stands in with the A55's identification.
EVERY_CORE = CORES | {
    "cortex-a55": Target("arm64", ("qemu-aarch64", "-cpu", "cortex-a76,midr=0x412fd050"), "neon"),
    "max": Target("arm64", ("qemu-aarch64", "-cpu", "max"), "neon"),
}


def capped(build_name):
    """The build on each instruction set. A test of one that the processor lacks is skipped."""
    return {name: Target(build_name, instruction_set=name) for name in INSTRUCTION_SETS}


@dataclass(frozen=True)
class Microcontroller:
    core: str
    board: str
    # The address of 16 MB on that board.
    large_ram: str

    def link(self, output, *arguments):
        toolchain = (RUNTIME / f"cmake/toolchains/{self.core}.cmake").read_text()
        (flags,) = re.findall(r'CMAKE_C_FLAGS_INIT "(.*)"', toolchain)
        run(
            *("arm-none-eabi-gcc", *flags.split(), "-Os", "-Wall", "-Wextra", "-Werror"),
            *(f"-I{RUNTIME / 'include'}", "--specs=nano.specs", "-Wl,--gc-sections"),
            *(*arguments, build(self.core) / "libedgeflow.a", "-lm", "-o", output),
        )
        return output

    def run(self, firmware, *arguments, **options):
        emulator = ["qemu-system-arm", "-M", self.board, "-nographic", "-nic", "none"]
        command = [*emulator, "-semihosting", "-kernel", firmware, *arguments]
        return run(*command, timeout=900, **options)

    @functools.cached_property
    def replay(self):
        sources = [RUNTIME / "tests" / name for name in ("replay.c", "replay_board.c")]
        options = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0,--undefined=vectors"]
        output = build(self.core) / "replay.elf"
        return self.link(output, *sources, *options, f"-DLARGE_RAM={self.large_ram}")

    def differences(self, jobs, folder):
        """Each job gets the arena that this process measures as `embed` does, and no more."""
        write_requests(jobs, folder / "requests", lambda job: job.microcontroller_arena)
        self.run(self.replay, "-append", "requests results 0", cwd=folder)
        return differences(jobs, folder / "results")


# Each build takes half a minute, so only one is among the default tests.
MICROCONTROLLERS = [
    pytest.param(Microcontroller(core, board, large_ram), id=core, marks=marks)
    for core, board, large_ram, marks in [
        ("cortex-m4", "mps2-an386", "0x21000000", ()),
        ("cortex-m7", "mps2-an500", "0x60000000", pytest.mark.slow),
        ("cortex-m55", "mps3-an547", "0x60000000", pytest.mark.slow),
    ]
]
