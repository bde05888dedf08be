"""Processors that the runtime is tested on, real or emulated."""

import functools
from dataclasses import dataclass, field

from support.native_builds import RUNTIME, build, run
from support.replay import differences, write_requests

CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
BOARD = ["qemu-system-arm", "-M", "mps2-an386", "-nographic", "-nic", "none", "-semihosting"]


@dataclass(frozen=True)
class Target:
    build: str
    emulator: tuple = ()
    environment: dict = field(default_factory=dict)

    def run(self, program, *arguments, **options):
        command = [*self.emulator, build(self.build, program) / program, *arguments]
        return run(*command, environment=self.environment, timeout=3000, **options)

    def differences(self, jobs, folder, threads=1):
        """The runs that give other bytes here than in this process."""
        write_requests(jobs, folder / "requests")
        self.run("replay", "requests", "results", threads, cwd=folder)
        return differences(jobs, folder / "results")


CORES = {
    core: Target("arm64", ("qemu-aarch64", "-cpu", core)) for core in ("cortex-a53", "cortex-a76")
}


def capped(build_name):
    """The build on each instruction set. One that this processor lacks runs as the next below."""
    sets = ("portable", "avx2", "avx512bw", "avx512")
    return {name: Target(build_name, environment={"EDGEFLOW_ISA": name}) for name in sets}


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
