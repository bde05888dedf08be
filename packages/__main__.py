"""Builds every package that this machine can, and says which it skipped."""

import argparse
import contextlib
import hashlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packages import archives, native, wheels
from packages.commands import ROOT, Failed, Unavailable

CHECKSUMS = "SHA256SUMS"
TARGET_NAMES = [*(target.name for target in native.TARGETS), "wasm"]
# .github/workflows/release.yml builds these.
ELSEWHERE = {
    "the runtime's wheels for Windows and macOS": "they need those systems",
    "the Android library and sample app": "they need the Android SDK",
    "the Swift package and iOS sample app": "they need Xcode",
}


def build(chosen: list[str], output: Path, strict: bool) -> dict[str, str]:
    """Build the chosen targets' packages, and return the reason for each one that was skipped."""
    skipped = {name: "it was not chosen" for name in TARGET_NAMES if name not in chosen}

    @contextlib.contextmanager
    def step(name: str) -> Iterator[None]:
        print(f"building {name}", flush=True)
        try:
            yield
        except Unavailable as reason:
            if strict:
                raise Failed(f"cannot build {name}: {reason}") from None
            skipped[name] = str(reason)

    with step("the sdist and edgeflow's wheel"):
        wheels.build_plain_wheel(wheels.build_sdist(output), output)
    built = []
    for target in (target for target in native.TARGETS if target.name in chosen):
        with step(target.name):
            native.build(target, java=shutil.which("javac") is not None)
            archives.build_c_archive(target, output)
            built.append(target)
    for target in (target for target in built if target.wheel_machine):
        for abi in wheels.ABIS:
            with step(f"the runtime's {abi} wheel for {target.name}"):
                wheels.build_runtime_wheel(target, abi, output)
    with step("the jar"):
        archives.build_jar(built, output)
    if "wasm" in chosen:
        with step("the npm package"):
            archives.build_npm_package(output)
    return skipped | ELSEWHERE


def publish(staged: Path, output: Path) -> list[Path]:
    """Replace the earlier run's packages with those in `staged`, and keep any other files."""
    output.mkdir(parents=True, exist_ok=True)
    checksums = output / CHECKSUMS
    if checksums.exists():
        earlier = {line.partition("  ")[2] for line in checksums.read_text("utf-8").splitlines()}
        for path in output.iterdir():
            if path.name in earlier:
                path.unlink()
    files = [Path(shutil.move(path, output / path.name)) for path in sorted(staged.iterdir())]
    lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in files]
    checksums.write_text("".join(lines), "utf-8")
    return files


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m packages", description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGET_NAMES, default=TARGET_NAMES)
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    parser.add_argument("--strict", action="store_true", help="fail if a tool is missing")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as staged:
        try:
            skipped = build(arguments.targets, Path(staged), arguments.strict)
        except Failed as error:
            sys.exit(f"error: {error}")
        files = publish(Path(staged), arguments.output)
    print(f"\nIn {arguments.output}, with {CHECKSUMS}:")
    for path in files:
        print(f"{path.stat().st_size / 1e6:7.2f} MB  {path.name}")
    print("\nSkipped:")
    for name, reason in skipped.items():
        print(f"  {name}: {reason}")


if __name__ == "__main__":
    main()
