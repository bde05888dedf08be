"""The WebAssembly build, Node, and pages in three browsers."""

import functools
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from support.browser import launch_chromium
from support.native_builds import RUNTIME, run
from support.pages import Page, in_chromium, in_firefox, in_webkit
from support.toolchains import missing, require

HERE = Path(__file__).parent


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
def chromium_flags():
    return []


@pytest.fixture(scope="module")
def browser(chromium_flags):
    require("chromium")
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        missing("needs the Python package playwright")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield launch_chromium(playwright, *chromium_flags)


@pytest.fixture(
    params=["chromium", *(pytest.param(x, marks=pytest.mark.slow) for x in ("firefox", "webkit"))]
)
def page(request, site):
    """Runs scripts on the site, in each browser."""
    if request.param == "chromium":
        return Page(site, functools.partial(in_chromium, request.getfixturevalue("browser")))
    return Page(site, {"firefox": in_firefox, "webkit": in_webkit}[request.param])
