"""Builds the demo into a folder that any static host can serve, and serves it on this machine."""

from __future__ import annotations

import argparse
import contextlib
import functools
import hashlib
import json
import shutil
import subprocess
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGE = HERE.parent / "runtime/js"
BUILD = HERE / "build"
_TRAINING_SOURCES = ("models.py", "augmentation.py", "pen_strokes.py")


def _digest(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _models() -> Path:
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


def build(site: Path) -> None:
    print("building the WebAssembly runtime", flush=True)
    if shutil.which("node") is None:
        sys.exit("error: the demo needs Node; docs/web.md lists the tools")
    if subprocess.run(["node", "build.js"], cwd=PACKAGE, check=False).returncode:
        sys.exit(1)
    sources = {file.name: file for file in [*HERE.glob("app/[!.]*"), *_models().iterdir()]}
    for file in [*PACKAGE.glob("src/*.js"), *PACKAGE.glob("wasm/*.wasm")]:
        sources[f"edgeflow/{file.parent.name}/{file.name}"] = file
    names = sorted(sources)
    version = _digest([sources[name] for name in names])
    listing = f'const VERSION = "{version}";\nconst FILES = {json.dumps(names, indent=2)};\n'
    precache = site / "precache.js"
    if precache.exists() and precache.read_text() == listing:
        return
    shutil.rmtree(site, ignore_errors=True)
    for name, file in sources.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, site / name)
    precache.write_text(listing)


class _Handler(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="0 for any that is free")
    parser.add_argument("--build-only", action="store_true", help="write build/site, and stop")
    options = parser.parse_args()
    site = BUILD / "site"
    build(site)
    if options.build_only:
        print(f"wrote {site}")
        return
    try:
        handler = functools.partial(_Handler, directory=str(site))
        server = ThreadingHTTPServer(("127.0.0.1", options.port), handler)
    except (OSError, OverflowError) as error:
        sys.exit(f"error: cannot listen on port {options.port} ({error}); try another --port")
    print(f"open http://127.0.0.1:{server.server_port}/ (Ctrl-C stops the server)", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
