"""Times edgeflow beside onnxruntime-web and LiteRT.js in one Chromium page.

    python benchmarks/browser/race.py FOLDER... [--threads 1 2] [--turns N]

Each folder holds `inputs.npz`, `expected.npz`, and `model.onnx`, `model.tflite` or both. A peer
runs where the folder has its format. Exits 1 if an engine's outputs are not the expected ones.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright

from edgeflow_converter import convert

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "runtime/js"
sys.path.insert(0, str(ROOT / "tests"))
from support.browser import launch_chromium, serving  # noqa: E402

PEERS = {"onnxruntime-web": "model.onnx", "LiteRT.js": "model.tflite"}
LITERT_IMPORTS = {
    f"@litertjs/{name}": f"./node_modules/@litertjs/{name}/dist/index.js"
    for name in ("core", "wasm-utils")
}


def prepare_site(site: Path) -> None:
    subprocess.run(["node", "build.js"], cwd=PACKAGE, check=True)
    if not (PACKAGE / "node_modules/@litertjs").exists():
        subprocess.run(["npm", "ci", "--ignore-scripts"], cwd=PACKAGE, check=True)
    (site / "edgeflow").symlink_to(PACKAGE)
    (site / "node_modules").symlink_to(PACKAGE / "node_modules")
    shutil.copy(Path(__file__).with_name("race.js"), site)
    imports = json.dumps({"imports": LITERT_IMPORTS})
    (site / "index.html").write_text(f'<!doctype html><script type="importmap">{imports}</script>')


def write_tensors(site: Path, archive: Path) -> list[dict[str, object]]:
    tensors = []
    for index, array in enumerate(np.load(archive).values()):
        file = f"{archive.stem}{index}.bin"
        array.tofile(site / file)
        tensors.append({"dtype": array.dtype.name, "shape": array.shape, "file": file})
    return tensors


def prepare_model(site: Path, folder: Path) -> dict[str, object]:
    """Gives the part of race.js's task that depends on the model."""
    peers = {name: file for name, file in PEERS.items() if (folder / file).exists()}
    if not peers:
        sys.exit(f"error: {folder} has no {' or '.join(PEERS.values())}")
    for file in peers.values():
        (site / file).unlink(missing_ok=True)
        (site / file).symlink_to(folder.resolve() / file)
    convert(folder / next(iter(peers.values())), site / "model.eflow")
    return {
        "engines": ["edgeflow", *peers],
        "inputs": write_tensors(site, folder / "inputs.npz"),
        "expected": write_tensors(site, folder / "expected.npz"),
    }


def race(browser: Browser, url: str, task: dict[str, object], tolerance: float) -> tuple[str, bool]:
    """Gives a line of results, and whether all outputs were right."""
    # The peers fix their number of threads once in a page.
    with browser.new_page() as page:
        page.goto(url)
        results = page.evaluate("async (task) => (await import('./race.js')).race(task)", task)
    medians = {name: statistics.median(result["times"]) for name, result in results.items()}
    lead = min(time for name, time in medians.items() if name in PEERS) / medians["edgeflow"]
    times = ", ".join(
        f"{name} {time:.1f} ms (error {results[name]['error']:.0e})"
        for name, time in medians.items()
    )
    right = all(result["error"] <= tolerance for result in results.values())
    return f"{times}; lead {lead:.2f}x{'' if right else '; an error is TOO LARGE'}", right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--turns", type=int, default=10, help="for each engine")
    parser.add_argument("--tolerance", type=float, default=3e-4, help="of each output's norm")
    parser.add_argument(
        "--int8-tolerance", type=float, default=0.12, help="for folders whose names end in int8"
    )
    options = parser.parse_args()
    all_right = True
    with (
        tempfile.TemporaryDirectory() as site,
        serving(site, isolated=True) as url,
        sync_playwright() as driver,
    ):
        prepare_site(Path(site))
        browser = launch_chromium(driver)
        for folder in options.folders:
            task = prepare_model(Path(site), folder) | {"turns": options.turns}
            tolerance = (
                options.int8_tolerance if folder.name.endswith("int8") else options.tolerance
            )
            for threads in options.threads:
                line, right = race(browser, url, task | {"threads": threads}, tolerance)
                all_right &= right
                print(f"{folder.name}, threads {threads}: {line}", flush=True)
        versions = json.loads((PACKAGE / "package.json").read_text())["devDependencies"]
        print(
            f"Medians. Chromium {browser.version}, onnxruntime-web {versions['onnxruntime-web']}, "
            f"LiteRT.js {versions['@litertjs/core']}."
        )
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
