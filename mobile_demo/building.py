"""Puts the app, the runtime and the models into a folder that any static host can serve."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from hub_models import HubModel

HERE = Path(__file__).resolve().parent
PACKAGE = HERE.parent / "runtime/js"
BUILD = HERE / "build"
_TRAINING_SOURCES = ("models.py", "augmentation.py", "pen_strokes.py")
# The third module is fetched only by a page that asks for `sameBits`, and the demo does not.
_MODULES = ("edgeflow-relaxed-simd.wasm", "edgeflow-simd.wasm")


def _digest(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def build_runtime() -> None:
    print("building the WebAssembly runtime", flush=True)
    if shutil.which("node") is None:
        sys.exit("error: the demo needs Node; docs/web.md lists the tools")
    if subprocess.run(["node", "build.js"], cwd=PACKAGE, check=False).returncode:
        sys.exit(1)


def digit_models() -> Path:
    """Trains anew only if the recipe, or the converter that writes the files, has changed."""
    converter = sorted((HERE.parent / "converter").rglob("*.py"))
    folder = BUILD / f"models-{_digest([*(HERE / name for name in _TRAINING_SOURCES), *converter])}"
    if not folder.exists():
        from models import write_models

        print("training the digit models", flush=True)
        for stale in BUILD.glob("models-*"):
            shutil.rmtree(stale)
        partial = BUILD / "models-partial"
        partial.mkdir(parents=True)
        write_models(partial)
        partial.rename(folder)
    return folder


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)


def _publish(site: Path, page: str, model: HubModel) -> dict[str, str | int]:
    """Gives the model's entry in the catalog. Its address changes whenever its bytes do."""
    if model.file is None:
        return {"name": model.name, "missing": model.missing}
    url = f"models/{page}-{_digest([model.file])}.eflow"
    _copy(model.file, site / url)
    return {"name": model.name, "url": url, "size": model.file.stat().st_size}


def write_site(site: Path, digits: Path, hub_models: Mapping[str, HubModel]) -> None:
    """A first visit stores all that precache.js lists, which is everything but `hub_models`."""
    sources = {file.name: file for file in [*HERE.glob("app/[!.]*"), *digits.iterdir()]}
    for file in [*PACKAGE.glob("src/*.js"), *(PACKAGE / "wasm" / name for name in _MODULES)]:
        sources[f"edgeflow/{file.parent.name}/{file.name}"] = file
    shutil.rmtree(site, ignore_errors=True)
    for name, file in sources.items():
        _copy(file, site / name)

    catalog = {page: _publish(site, page, model) for page, model in hub_models.items()}
    (site / "catalog.js").write_text(f"export const CATALOG = {json.dumps(catalog, indent=2)};\n")
    names = sorted([*sources, "catalog.js"])
    version = _digest([site / name for name in names])
    listing = f'const VERSION = "{version}";\nconst FILES = {json.dumps(names, indent=2)};\n'
    (site / "precache.js").write_text(listing)
