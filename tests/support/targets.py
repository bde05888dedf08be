"""Processors that the runtime is tested on, real or emulated."""

import functools
from dataclasses import dataclass

from support.instruction_sets import INSTRUCTION_SETS, require_instruction_set
from support.native_builds import RUNTIME, build, run
from support.replay import differences, write_requests

CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
BOARD = ["qemu-system-arm", "-M", "mps2-an386", "-nographic", "-nic", "none", "-semihosting"]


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


def link_firmware(output, *arguments):
    library = build("cortex-m4") / "libedgeflow.a"
    run(
        *("arm-none-eabi-gcc", *CORTEX_M4, "-Os", "-Wall", "-Wextra", "-Werror"),
        *(f"-I{RUNTIME / 'include'}", "--specs=nano.specs", "-Wl,--gc-sections"),
        *(*arguments, library, "-lm", "-o", output),
    )
    return output


@functools.cache
def _replay_firmware():
    sources = [RUNTIME / "tests" / name for name in ("replay.c", "replay_board.c")]
    options = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0,--undefined=vectors"]
    return link_firmware(build("cortex-m4") / "replay.elf", *sources, *options)


def differences_on_cortex_m4(jobs, folder):
    """Each job gets the arena that this process reports for it, and no more."""
    write_requests(jobs, folder / "requests")
    run(
        *BOARD,
        "-kernel",
        _replay_firmware(),
        "-append",
        "requests results 0",
        cwd=folder,
        timeout=900,
    )
    return differences(jobs, folder / "results")
