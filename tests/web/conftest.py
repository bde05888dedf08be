"""The WebAssembly build, Node, pages in three browsers, and the demo in a phone-sized Chromium."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from support.browser import launch_chromium
from support.native_builds import RUNTIME, run
from support.pages import Page, in_chromium, in_firefox, in_webkit
from support.toolchains import missing, require

HERE = Path(__file__).parent
PHONE = {
    "viewport": {"width": 390, "height": 844},
    "device_scale_factor": 2 if "EDGEFLOW_SCREENSHOTS" in os.environ else 1,
    "is_mobile": True,
    "has_touch": True,
    "reduced_motion": "reduce",
}


@pytest.fixture(scope="session")
def build_lock():
    """Test processes that run side by side share the build folders."""
    (RUNTIME / "build").mkdir(exist_ok=True)
    return FileLock(RUNTIME / "build/web.lock")


@pytest.fixture(scope="session")
def package(build_lock):
    """runtime/js, with its modules built."""
    require("node", "npm", "cmake", "clang++-19", "wasm-ld-19")
    search = run("clang++-19", "--target=wasm32-wasi", "-print-file-name=libc++.a")
    if not Path(search.strip()).is_absolute():
        missing("needs libc++ for wasm32; .ci/packages.txt lists the packages")
    with build_lock:
        run("node", "build.js", cwd=RUNTIME / "js")
    return RUNTIME / "js"


@pytest.fixture(scope="session")
def node(package):
    """Runs Node with relaxed SIMD, which is off by default in version 20, or else without it."""
    flag = "--experimental-wasm-relaxed-simd"
    has_flag = flag in run("node", "--v8-options")

    def start(*arguments, relaxed=True, **options):
        hiding = ["--import", (HERE / "without-relaxed-simd.mjs").as_uri()]
        return run("node", *([flag] * has_flag if relaxed else hiding), *arguments, **options)

    return start


@pytest.fixture
def site(package, tmp_path):
    """The package, the tests' scripts and an empty page. A script there can import "edgeflow"."""
    for name in ("src", "wasm"):
        shutil.copytree(package / name, tmp_path / name)
    for file in [package / "package.json", *HERE.glob("*.mjs")]:
        shutil.copy(file, tmp_path)
    (tmp_path / "index.html").write_text('<!doctype html><link rel="icon" href="data:,">')
    return tmp_path


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        missing("needs the Python package playwright")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture(
    params=["chromium", *(pytest.param(x, marks=pytest.mark.slow) for x in ("firefox", "webkit"))]
)
def page(request, site):
    """Runs scripts on the site, in each browser."""
    if request.param == "chromium":
        return Page(site, functools.partial(in_chromium, request.getfixturevalue("browser")))
    return Page(site, {"firefox": in_firefox, "webkit": in_webkit}[request.param])


@pytest.fixture(scope="session")
def demo_url(package, build_lock):
    """From the command that the manual gives."""
    command = [sys.executable, RUNTIME.parent / "mobile_demo/serve.py", "--port", "0"]
    with build_lock:
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        url = next((line.split()[1] for line in server.stdout if line.startswith("open ")), None)
    with server:
        assert url, "the demo was not built"
        yield url
        server.terminate()


@pytest.fixture
def phone(browser):
    """A page in a fresh profile. Any error that reaches its console fails the test."""
    with browser.new_context(**PHONE) as context:
        context.set_default_timeout(120_000)
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield page
    assert not errors
