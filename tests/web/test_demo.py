"""mobile_demo in Chromium, at a phone's size and by touch.

With EDGEFLOW_SCREENSHOTS=FOLDER it also saves pictures there.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.demo import load_digits
from support import small_models
from support.browser import serving
from support.native_builds import RUNTIME

SITE = RUNTIME.parent / "mobile_demo/build/site"


def line(*corners):
    places = np.linspace(0, len(corners) - 1, 2 * len(corners) - 1)
    return np.stack(
        [np.interp(places, range(len(corners)), axis) for axis in np.array(corners).T], 1
    )


def arc(x, y, width, height, start, end):
    """Degrees, anticlockwise from the right."""
    angles = np.radians(np.linspace(start, end, 2 + abs(end - start) // 30))
    return np.stack([x + width * np.cos(angles), y - height * np.sin(angles)], 1)


def joined(*parts):
    return np.concatenate(parts)


# In a unit square. They are built from lines and arcs, unlike the strokes that the model learned.
DRAWINGS = [
    (0, [arc(0.5, 0.5, 0.3, 0.48, 80, 450)]),
    (1, [line((0.52, 0), (0.48, 1))]),
    (1, [line((0.25, 0.3), (0.6, 0), (0.6, 1))]),
    (2, [joined(arc(0.5, 0.25, 0.28, 0.25, 170, -40), line((0.6, 0.55), (0.2, 1), (0.85, 1)))]),
    (3, [joined(arc(0.46, 0.23, 0.27, 0.23, 150, -90), arc(0.46, 0.73, 0.32, 0.27, 90, -150))]),
    (4, [line((0.3, 0), (0.15, 0.6), (0.85, 0.6)), line((0.68, 0.15), (0.66, 1))]),
    (5, [joined(line((0.8, 0), (0.28, 0), (0.25, 0.42)), arc(0.46, 0.69, 0.33, 0.31, 125, -145))]),
    (6, [joined(arc(0.72, 0.68, 0.5, 0.68, 95, 180), arc(0.5, 0.74, 0.28, 0.26, 180, 530))]),
    (7, [line((0.15, 0.02), (0.85, 0), (0.4, 1))]),
    (7, [line((0.15, 0.02), (0.8, 0), (0.45, 1)), line((0.35, 0.52), (0.88, 0.5))]),
    (8, [arc(0.5, 0.22, 0.23, 0.22, -90, 270), arc(0.5, 0.72, 0.29, 0.28, 90, -270)]),
    (9, [joined(arc(0.48, 0.25, 0.27, 0.25, 10, 370), line((0.75, 0.25), (0.68, 1)))]),
]
TRIANGLE = [line((0.5, 0.1), (0.05, 0.9), (0.95, 0.9), (0.5, 0.1))]


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def opened(page, url):
    page.goto(url)
    expect(page.locator("#proof")).not_to_have_text("Loading…")
    return page


@pytest.fixture
def app(phone, demo_url):
    return opened(phone, demo_url)


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def draw(page, strokes, size=230, lift=True):
    """With real touch events, on a cleared pad. Gives the answer."""
    if page.locator("#clear").is_visible():
        page.tap("#clear")
    box, device = page.locator("#pad").bounding_box(), page.context.new_cdp_session(page)
    middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    for stroke in strokes:
        for index, (x, y) in enumerate((middle + (stroke - 0.5) * size).tolist()):
            event = {
                "type": "touchMove" if index else "touchStart",
                "touchPoints": [{"x": x, "y": y}],
            }
            device.send("Input.dispatchTouchEvent", event)
        if lift:
            device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settle(page)
    return int(page.inner_text("#digit"))


def photograph(page, name):
    if folder := os.environ.get("EDGEFLOW_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), animations="disabled")


def accuracy_of(interpreter):
    _, (images, digits) = load_digits()
    return (interpreter(images).argmax(1) == digits).mean()


@pytest.mark.parametrize("model", ["float", "int8"])
def test_each_model_knows_the_held_out_digits(demo_url, model):
    accuracy = accuracy_of(ef.Interpreter(SITE / f"{model}.eflow"))
    print(f"{model}: {accuracy:.1%}")
    assert accuracy > 0.97


def test_both_models_read_large_and_small_drawings(app):
    photograph(app, "empty")
    expect(app.locator("#proof")).to_have_text("✓ Same bits")
    for index, (digit, strokes) in enumerate(DRAWINGS):
        assert draw(app, strokes, size=[230, 90][index % 2]) == digit
        app.tap("#float" if index % 2 else "#int8")
        assert app.inner_text("#digit") == str(digit)
        if digit == 3:
            photograph(app, "drawing")


def test_scores_follow_the_finger_before_it_lifts(app):
    assert draw(app, DRAWINGS[0][1], lift=False) == 0
    bars = "(buttons) => buttons.map((x) => Number(x.style.getPropertyValue('--score')))"
    scores = app.eval_on_selector_all(".score", bars)
    assert (np.argmax(scores), sum(scores)) == (0, pytest.approx(1, abs=0.02))


def test_each_model_shows_its_size_and_latency(app):
    for model in "float", "int8":
        size = (SITE / f"{model}.eflow").stat().st_size
        figures = app.inner_text(f"#{model} .figures")
        assert re.fullmatch(rf"{round(size / 1000)} KB · [\d.]+ [µm]s", figures)


@pytest.mark.parametrize(("taught", "other"), [("float", "int8"), ("int8", "float")])
def test_a_correction_is_learned_shared_kept_and_forgotten(app, demo_url, taught, other):
    app.tap(f"#{taught}")
    before = draw(app, TRIANGLE)
    assert before != 9
    app.get_by_label("It is a 9").tap()
    expect(app.locator("#advice")).to_have_text(re.compile(r"Learned your 9 in \d+ steps\."))
    photograph(app, "learned")
    app.tap(f"#{other}")
    assert app.inner_text("#digit") == "9"
    opened(app, demo_url)
    here = ef.Interpreter(SITE / "float.eflow")
    here.restore_state(bytes(app.evaluate("JSON.parse(localStorage['edgeflow digits']).state")))
    assert accuracy_of(here) > 0.95
    assert draw(app, [TRIANGLE[0] * [0.9, 1.05]], size=150) == 9
    app.tap("#forget")
    assert draw(opened(app, demo_url), TRIANGLE) == before


def test_it_is_installable_and_works_once_its_server_is_gone(phone, demo_url):
    with serving(SITE.parent) as url:
        opened(phone, f"{url}site/")
        phone.evaluate("navigator.serviceWorker.ready.then(() => {})")
        device = phone.context.new_cdp_session(phone)
        found = device.send("Page.getInstallabilityErrors")["installabilityErrors"]
        assert {error["errorId"] for error in found} <= {"in-incognito"}
        assert not device.send("Page.getAppManifest")["errors"]
        device.send("Network.clearBrowserCache")
    assert draw(opened(phone, f"{url}site/?from=home"), DRAWINGS[0][1]) == 0
    assert "Passed" in report_on(phone, "digits.eflow", (SITE / "int8.eflow").read_bytes())
    photograph(phone, "file")


def test_a_small_phone_shows_everything_without_scrolling(app):
    app.set_viewport_size({"width": 320, "height": 568})
    assert draw(app, DRAWINGS[3][1], size=140) == 2
    photograph(app, "small")
    card, last = (app.locator(x).last.bounding_box() for x in ("#draw .card", ".score b"))
    assert last["x"] + last["width"] < card["x"] + card["width"]
    extent = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    assert app.evaluate(extent) == [320, 568]


def test_a_browser_that_does_not_fuse_still_reads_digits_and_says_so(phone, demo_url):
    phone.add_init_script(path=Path(__file__).with_name("without-relaxed-simd.mjs"))
    assert draw(opened(phone, demo_url), DRAWINGS[3][1]) == 2
    expect(phone.locator("#proof")).to_have_text("Self-test: differs")


def report_on(page, name, content):
    page.get_by_role("button", name="Test a model").tap()
    page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": content})
    expect(page.locator("#report h2").first).to_have_text(name)
    expect(page.locator("#report")).not_to_contain_text("Measuring…")
    return page.inner_text("#report")


def test_any_file_is_timed_and_self_tested_and_its_text_stays_text(app, tmp_path):
    markup, path = "<img src=x onerror=alert(1)>", tmp_path / "model.eflow"
    source = small_models.cnn()
    source.graph.output[0].name = source.graph.node[-1].output[0] = f"{markup} out"
    ef.convert({f"{markup} entry": source}, path, metadata={markup: markup}, self_test=True)
    report = report_on(app, f"{markup} é.eflow", path.read_bytes())
    assert (report.count(markup), app.locator("#report img").count()) == (5, 0)
    assert re.search(r"Passed.*Latency, one thread\s+[\d.]+ [µm]s.*\[1, 3, 8, 8]", report, re.S)

    ef.convert(small_models.lookup(), path)
    report = report_on(app, "untested.eflow", path.read_bytes())
    assert re.search(r"holds no self-test.*Latency.*int64\[1, 64]", report, re.S)
    assert "cut short" in report_on(app, "cut.eflow", path.read_bytes()[:-9])
    assert "not an edgeflow model" in report_on(app, "notes.txt", b"some other file")
