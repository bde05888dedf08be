"""What a visitor does in the mobile demo: drawing by touch, changing pages, getting a model."""

import os
import re
from pathlib import Path

import numpy as np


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
    expect(page.locator("#pad")).to_be_visible()
    return page


def press(page, name):
    """Taps the button whose name starts so."""
    page.get_by_role("button", name=re.compile(f"^{name}")).tap()


def go_to(page, tab):
    page.get_by_role("link", name=tab).tap()
    expect(page.get_by_role("link", name=tab)).to_have_attribute("aria-current", "page")


def with_model(page, tab):
    go_to(page, tab)
    press(page, "Download")
    expect(page.locator(".workspace:visible")).to_have_count(1)
    return page


def pick(page, selector, name, content):
    page.set_input_files(selector, {"name": name, "mimeType": "", "buffer": content})


def report_on(page, name, content):
    go_to(page, "Test")
    pick(page, "#file", name, content)
    expect(page.locator("#report h2").first).to_have_text(name)
    expect(page.locator("#report")).not_to_contain_text("Measuring…")
    return page.inner_text("#report")


def send(page, message):
    page.get_by_label("Message").fill(message)
    press(page, "Send")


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
    """Only with EDGEFLOW_SCREENSHOTS=FOLDER."""
    if folder := os.environ.get("EDGEFLOW_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), animations="disabled")
