"""The machine's own Chromium, and a folder served to it on loopback."""

import functools
import shutil
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


def launch_chromium(playwright, *flags):
    """It can reach no host but this one."""
    return playwright.chromium.launch(
        executable_path=shutil.which("chromium"),
        args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *flags],
    )


class SiteHandler(SimpleHTTPRequestHandler):
    def __init__(self, *arguments, isolated, **options):
        self.isolated = isolated
        super().__init__(*arguments, **options)

    def end_headers(self):
        if self.isolated:
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, isolated=False, handler=SiteHandler):
    """Yields the folder's URL. Pages that are cross-origin `isolated` can share memory."""
    handler = functools.partial(handler, directory=folder, isolated=isolated)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
