"""Times edgeflow beside onnxruntime-web in one Chromium page, on one thread.

    python benchmarks/browser/race.py FOLDER... [--turns N]

Each folder holds a `model.onnx` and its `inputs.npz`. Exits 1 if the engines disagree.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from edgeflow_converter import convert

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "runtime/js"
sys.path.insert(0, str(ROOT / "tests"))
from support.browser import launch_chromium, serving  # noqa: E402


def prepare_site(site: Path) -> None:
    subprocess.run(["node", "build.js"], cwd=PACKAGE, check=True)
    peer = PACKAGE / "node_modules/onnxruntime-web/dist"
    if not peer.exists():
        subprocess.run(["npm", "ci", "--ignore-scripts"], cwd=PACKAGE, check=True)
    (site / "edgeflow").symlink_to(PACKAGE)
    (site / "onnxruntime").symlink_to(peer)
    shutil.copy(Path(__file__).with_name("race.js"), site)
    (site / "index.html").write_text("<!doctype html><title>race</title>")


def prepare_model(site: Path, folder: Path) -> list[dict[str, object]]:
    (site / "model.onnx").unlink(missing_ok=True)
    (site / "model.onnx").symlink_to(folder.resolve() / "model.onnx")
    convert(folder / "model.onnx", site / "model.eflow")
    inputs = []
    for index, (name, array) in enumerate(np.load(folder / "inputs.npz").items()):
        file = f"input{index}.bin"
        array.tofile(site / file)
        inputs.append({"name": name, "dtype": array.dtype.name, "shape": array.shape, "file": file})
    return inputs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--turns", type=int, default=12, help="for each engine")
    parser.add_argument("--tolerance", type=float, default=3e-4, help="of each output's norm")
    options = parser.parse_args()
    agreed = True
    with tempfile.TemporaryDirectory() as site, serving(site) as url, sync_playwright() as driver:
        prepare_site(Path(site))
        browser = launch_chromium(driver)
        for folder in options.folders:
            inputs = prepare_model(Path(site), folder)
            page = browser.new_page()
            page.goto(url)
            result = page.evaluate(
                "async (task) => (await import('./race.js')).race(task)",
                {"inputs": inputs, "turns": options.turns},
            )
            page.close()
            ours, theirs = (statistics.median(result[name]) for name in ("edgeflow", "peer"))
            agrees = result["error"] <= options.tolerance
            agreed &= agrees
            print(
                f"{folder.name}: edgeflow {ours:.1f} ms, onnxruntime-web {theirs:.1f} ms, "
                f"{theirs / ours:.2f}x; outputs differ by {result['error']:.1e}"
                + ("" if agrees else ", which is TOO MUCH")
            )
        build = "relaxed SIMD" if result["relaxed"] else "plain SIMD"
        print(f"Medians. Chromium {browser.version}, {build}, onnxruntime-web {result['version']}.")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
