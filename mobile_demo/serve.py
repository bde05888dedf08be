"""Builds the demo into a folder that any static host can serve, and serves it on this machine."""

from __future__ import annotations

import argparse
import contextlib
import functools
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from building import BUILD, build_runtime, digit_models, write_site
from hub_models import hub_models


class _Handler(SimpleHTTPRequestHandler):
    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the visitor cancelled a download
            super().handle()

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")
        # These two isolate the page from other sites, for which browsers allow it threads.
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def log_message(self, *_: object) -> None:
        pass


def _serve(site: Path, port: int) -> None:
    try:
        handler = functools.partial(_Handler, directory=str(site))
        server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    except (OSError, OverflowError) as error:
        sys.exit(f"error: cannot listen on port {port} ({error}); try another --port")
    print(f"open http://127.0.0.1:{server.server_port}/ (Ctrl-C stops the server)", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="See docs/mobile-demo.md.")
    parser.add_argument("--port", type=int, default=8000, help="0 for any that is free")
    parser.add_argument("--build-only", action="store_true", help="write build/site, and stop")
    parser.add_argument("--digits-only", action="store_true", help="leave out the hub's models")
    options = parser.parse_args()
    site = BUILD / "site"
    build_runtime()
    write_site(site, digit_models(), hub_models(BUILD / "hub", digits_only=options.digits_only))
    if options.build_only:
        print(f"wrote {site}")
    else:
        _serve(site, options.port)


if __name__ == "__main__":
    main()
