"""How the demo gets its large models: built or not, downloaded or not, kept, and used offline."""

import importlib.util
import re
import subprocess
import sys

import pytest

from support.browser import serving
from support.demo_models import REPLY, picture, recording
from support.demo_visits import (
    DRAWINGS,
    draw,
    expect,
    go_to,
    opened,
    photograph,
    pick,
    press,
    report_on,
    send,
    with_model,
)
from support.native_builds import RUNTIME

MODELS = "/site/models/"
KEPT_MODELS = """async () => {
  const names = await caches.keys();
  const requests = await Promise.all(names.map(async (name) => (await caches.open(name)).keys()));
  return requests.flat().map(({ url }) => url).filter((url) => url.includes("/models/")).length;
}"""


@pytest.fixture
def service_workers():
    return "allow"


def wait_until_installed(page):
    page.wait_for_function("() => navigator.serviceWorker.controller")


def assert_it_chats(page):
    send(page, "Hello?")
    expect(page.locator(".assistant").last).to_have_text(REPLY)


def test_a_model_is_fetched_only_on_request_and_shows_its_progress(app, host, demo_site):
    wait_until_installed(app)
    go_to(app, "Chat")
    (file,) = demo_site.glob("models/chat-*")
    expect(app.get_by_role("button")).to_have_text(f"Download {file.stat().st_size / 1e3:.0f} KB")
    assert [path for path in host.requests if path.startswith(MODELS)] == []

    host.faults[MODELS] = "stalled"
    press(app, "Download")
    app.wait_for_function("() => document.querySelector('#chat progress').value > 0.49")
    expect(app.locator("#chat .progress")).to_have_text(re.compile(r"\d+ KB of \d+ KB"))
    photograph(app, "download")
    press(app, "Cancel")
    expect(app.locator("#chat .gate")).to_contain_text("The download was cancelled")
    assert app.evaluate(KEPT_MODELS) == 0


def test_a_failed_download_says_why_keeps_nothing_and_can_be_tried_again(app, host):
    go_to(app, "Chat")
    for fault, message in [
        ("unreachable", "The server cannot be reached"),
        ("refused", "the server answered 503"),
        ("cut", "cut off after"),
        ("damaged", "not an edgeflow model"),
    ]:
        host.faults[MODELS] = fault
        app.get_by_role("button").tap()
        expect(app.locator("#chat .gate .bad")).to_contain_text(message)
        assert app.evaluate(KEPT_MODELS) == 0
    host.faults.clear()
    press(app, "Download again")
    assert_it_chats(app)


def test_with_a_full_storage_a_model_still_runs_and_is_kept_later(app, host):
    device = app.context.new_cdp_session(app)
    origin = host.url.removesuffix("/site/")
    app.goto("about:blank")
    device.send("Storage.overrideQuotaForOrigin", {"origin": origin, "quotaSize": 1})
    with_model(opened(app, host.url), "Chat")
    expect(app.locator("#chat footer")).to_contain_text("the storage is full")
    assert_it_chats(app)
    device.send("Storage.overrideQuotaForOrigin", {"origin": origin})
    press(app, "Try again")
    expect(app.locator("#chat footer")).to_contain_text("· kept offline")
    assert app.evaluate(KEPT_MODELS) == 1


def test_it_is_installable_and_every_page_works_offline(app, host, digits):
    for tab in "Photo", "Speech", "Chat":
        with_model(app, tab)
    wait_until_installed(app)
    device = app.context.new_cdp_session(app)
    found = device.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {error["errorId"] for error in found} <= {"in-incognito"}
    assert not device.send("Page.getAppManifest")["errors"]
    device.send("Network.clearBrowserCache")
    host.faults["/"] = "unreachable"

    assert draw(opened(app, f"{host.url}?from=home"), DRAWINGS[0][1]) == 0
    assert "Passed" in report_on(app, "digits.eflow", (digits / "int8.eflow").read_bytes())
    go_to(app, "Photo")
    expect(app.locator("#camera")).to_be_visible()
    pick(app, "#photo-file", "red.png", picture("red"))
    expect(app.locator("#labels li").first).to_have_text("red100%")
    go_to(app, "Speech")
    expect(app.locator("#record")).to_be_visible()
    pick(app, "#speech-file", "tone.wav", recording(300))
    expect(app.locator("#transcript")).to_have_text("low")
    go_to(app, "Chat")
    assert_it_chats(app)

    press(app, "Remove")
    press(app, "Remove it")
    expect(app.locator("#chat .gate")).to_contain_text("tiny-chat was removed")
    assert app.evaluate(KEPT_MODELS) == 2
    press(app, "Download")
    expect(app.locator("#chat .gate")).to_contain_text("The server cannot be reached")


@pytest.mark.slow
def test_a_new_build_keeps_the_models_that_it_still_offers(
    phone, demo_site, demo_module, digits, tmp_path
):
    def build(**files):
        model = demo_module("hub_models").HubModel
        models = {page: model(page, demo_site.parent / file) for page, file in files.items()}
        demo_module("building").write_site(tmp_path / "site", digits, models)

    build(photo="photo", speech="speech", chat="chat")
    with serving(tmp_path / "site") as url:
        with_model(with_model(opened(phone, url), "Photo"), "Chat")
        wait_until_installed(phone)
        build(photo="speech", speech="speech", chat="chat")
        phone.evaluate("""async () => {
          const workers = navigator.serviceWorker;
          const replaced = new Promise((done) => (workers.oncontrollerchange = done));
          await (await workers.ready).update();
          await replaced;
        }""")
        phone.reload()
        assert_it_chats(phone)
        assert phone.evaluate(KEPT_MODELS) == 1


def test_the_command_serves_the_digits_alone_and_with_threads(phone, package, digits, build_lock):
    script = RUNTIME.parent / "mobile_demo/serve.py"
    command = [sys.executable, script, "--port", "0", "--digits-only"]
    with build_lock, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[1] for line in server.stdout if line.startswith("open "))
            assert draw(opened(phone, url), DRAWINGS[0][1]) == 0
            assert phone.evaluate("crossOriginIsolated")
            for tab in "Photo", "Speech", "Chat":
                go_to(phone, tab)
                expect(phone.locator(".gate:visible")).to_contain_text("option --digits-only")
                expect(phone.get_by_role("button")).to_have_count(0)
        finally:
            server.terminate()


@pytest.fixture
def hub(demo_module):
    return demo_module("hub_models")


def test_without_pytorch_or_the_hub_each_model_has_its_reason(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        "importlib.util.find_spec", lambda name: None if name == "torch" else find_spec(name)
    )
    (tmp_path / "whisper-tiny-dynamic.eflow").write_bytes(b"from an earlier build")
    models = hub.hub_models(tmp_path)
    assert "without these Python packages: torch" in models["photo"].missing
    assert "could not be fetched from the Hugging Face Hub" in models["chat"].missing
    assert models["speech"].file.read_bytes() == b"from an earlier build"


def test_a_model_that_fails_verification_is_left_out(hub, tmp_path, monkeypatch):
    def convert_badly(command, **_):
        (tmp_path / command[-1]).write_bytes(b"kept by convert, although it is wrong")
        return subprocess.CompletedProcess(command, 1)

    monkeypatch.setattr(hub, "_hub_has", lambda _: True)
    monkeypatch.setattr(hub.subprocess, "run", convert_badly)
    assert "failed verification" in hub.hub_models(tmp_path)["chat"].missing
    assert list(tmp_path.iterdir()) == []
