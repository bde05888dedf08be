"""The mobile demo with tiny models, in a phone-sized Chromium with a fake camera and microphone."""

import functools
import importlib
import os
import threading
from dataclasses import dataclass, field

import pytest

from support import demo_models
from support.browser import SiteHandler, serving
from support.demo_visits import opened
from support.native_builds import RUNTIME

PHONE = {
    "viewport": {"width": 390, "height": 844},
    "device_scale_factor": 2 if "EDGEFLOW_SCREENSHOTS" in os.environ else 1,
    "is_mobile": True,
    "has_touch": True,
    "reduced_motion": "reduce",
}


@pytest.fixture(scope="session")
def demo_module():
    """Imports one of the scripts in mobile_demo."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(RUNTIME.parent / "mobile_demo")
        for name in "hub_models", "building", "models":
            importlib.import_module(name)
    return importlib.import_module


@pytest.fixture(scope="session")
def digits(demo_module, build_lock):
    with build_lock:
        return demo_module("building").digit_models()


@pytest.fixture(scope="session")
def demo_site(package, demo_module, digits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    models = {}
    for page in "photo", "speech", "chat":
        (folder / page).write_bytes(getattr(demo_models, f"{page}_model")())
        models[page] = demo_module("hub_models").HubModel(f"tiny-{page}", folder / page)
    demo_module("building").write_site(folder / "site", digits, models)
    return folder / "site"


@pytest.fixture(scope="module")
def chromium_flags(tmp_path_factory):
    """The camera sees blue, and the microphone hears a low tone, if a test grants them."""
    folder = tmp_path_factory.mktemp("devices")
    (folder / "camera.mjpeg").write_bytes(demo_models.picture("blue", (320, 240), "JPEG"))
    (folder / "microphone.wav").write_bytes(demo_models.recording(demo_models.PITCHES["low "]))
    return [
        "--deny-permission-prompts",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={folder / 'camera.mjpeg'}",
        f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}",
    ]


@pytest.fixture
def service_workers():
    """Storing the whole app takes time, so only the tests of downloads allow it."""
    return "block"


@pytest.fixture
def phone(browser, service_workers):
    """A page in a fresh profile. Any error in its console but a failed request fails the test."""
    with browser.new_context(**PHONE, service_workers=service_workers) as context:
        context.set_default_timeout(120_000)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield page
    assert [error for error in errors if not error.startswith("Failed to load resource")] == []


@dataclass
class Host:
    """`faults` says, by the start of a path, how its requests go wrong."""

    url: str = ""
    faults: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    closing: threading.Event = field(default_factory=threading.Event)


class FaultyHandler(SiteHandler):
    def __init__(self, *arguments, host, **options):
        self.host = host
        super().__init__(*arguments, **options)

    def do_GET(self):
        self.host.requests.append(self.path)
        faults = self.host.faults.items()
        self.fault = next((fault for start, fault in faults if self.path.startswith(start)), None)
        if self.fault == "refused":
            self.send_error(503)
        elif self.fault != "unreachable":
            super().do_GET()

    def copyfile(self, source, destination):
        content = source.read()
        if self.fault in ("cut", "stalled"):
            content = content[: len(content) // 2]
        destination.write(content[::-1] if self.fault == "damaged" else content)
        if self.fault == "stalled":
            self.host.closing.wait()


@pytest.fixture
def host(demo_site):
    """Serves the site from a folder of the server, as a static host may, and with threads."""
    host = Host()
    with serving(demo_site.parent, True, functools.partial(FaultyHandler, host=host)) as url:
        host.url = f"{url}site/"
        yield host
        host.closing.set()


@pytest.fixture
def app(host, phone):
    return opened(phone, host.url)
