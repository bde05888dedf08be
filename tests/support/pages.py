"""Runs a script in a page of Chromium, Firefox or WebKit.

The page posts its result back to the server, so a browser needs no driver: only the page's address.
"""

import functools
import json
import os
import queue
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from support.browser import SiteHandler, serving
from support.toolchains import missing, require

PATIENCE_SECONDS = 300
# Lets the tests that are written for Node find their imports on the site.
IMPORTS = {
    "node:test": "./node-test.mjs",
    "node:assert/strict": "./node-assert.mjs",
    "/runtime/js/": "./",
}
PAGE = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<script type="importmap">%s</script>
<script type="module">
try {
  await fetch("result", { method: "POST", body: await (%s)(%s) });
} catch (error) {
  await fetch("error", { method: "POST", body: `${error}\\n${error.stack}` });
}
</script>"""
RUN_TESTS = """async (file) => {
  await import(`./${file}`);
  return (await import("node:test")).runAll();
}"""


@contextmanager
def in_chromium(browser, url):
    with browser.new_context() as context:
        context.new_page().goto(url, wait_until="commit")
        yield


@contextmanager
def _running(command, home, **variables):
    environment = {**os.environ, "HOME": home, **variables}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, start_new_session=True, **quiet) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGTERM)


@contextmanager
def in_firefox(url):
    require("firefox-esr")
    # Its own requests, such as for updates, go to the test's server as a proxy, which refuses them.
    preferences = {"network.proxy.type": 1, "network.dns.disabled": True, "network.trr.mode": 5}
    preferences |= {"network.proxy.allow_bypass": False, "network.proxy.failover_direct": False}
    for scheme in ("http", "ssl"):
        preferences[f"network.proxy.{scheme}"] = "127.0.0.1"
        preferences[f"network.proxy.{scheme}_port"] = urlsplit(url).port
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        lines = [f'user_pref("{name}", {json.dumps(x)});\n' for name, x in preferences.items()]
        Path(home, "user.js").write_text("".join(lines))
        with _running(["firefox-esr", "--headless", "--no-remote", "--profile", home, url], home):
            yield


@contextmanager
def in_webkit(url):
    require("xvfb-run")
    program = next(Path("/usr/lib").glob("*/webkit2gtk-4.*/MiniBrowser"), None)
    if program is None:
        missing("needs WebKit's MiniBrowser; .ci/packages-browsers.txt lists the packages")
    # Safari gives an isolated page shared memory, but this port of WebKit has to be told to.
    variables = {"JSC_useSharedArrayBuffer": "1"}
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        _running(["xvfb-run", "--auto-servernum", program, url], home, TMPDIR=home, **variables),
    ):
        yield


class _ReportHandler(SiteHandler):
    def __init__(self, *arguments, reports, requests, **options):
        self.reports, self.requests = reports, requests
        super().__init__(*arguments, **options)

    def do_GET(self):
        self.requests.append(self.path)
        super().do_GET()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()
        if self.path in ("/result", "/error"):
            self.reports.put((self.path, body))


class Page:
    """`visit(url)` is a context in which a browser shows that address."""

    def __init__(self, site, visit):
        self.site, self.visit = site, visit
        self.requests = []

    def evaluate(self, function, argument=None, isolated=True):
        """Calls a function that is written in JavaScript. Its string or bytes come as bytes."""
        page = PAGE % (json.dumps({"imports": IMPORTS}), function, json.dumps(argument))
        (self.site / "page.html").write_text(page, encoding="utf-8")
        reports = queue.SimpleQueue()
        handler = functools.partial(_ReportHandler, reports=reports, requests=self.requests)
        with serving(self.site, isolated, handler) as url, self.visit(f"{url}page.html"):
            path, body = reports.get(timeout=PATIENCE_SECONDS)
        assert path == "/result", body.decode()
        return body

    def passes(self, file):
        """Runs a file of tests for Node."""
        assert int(self.evaluate(RUN_TESTS, file)) > 0
