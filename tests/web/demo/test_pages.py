"""The demo's pages for photos, speech, chat and files, and the frame around them."""

import json
import re

import edgeflow as ef
from support import small_models
from support.demo_models import COLOURS, REPLY, picture, recording
from support.demo_visits import (
    DRAWINGS,
    draw,
    expect,
    go_to,
    photograph,
    pick,
    press,
    report_on,
    send,
    settle,
    with_model,
)

# Notes each track that the page opens, so that a test can see that it was closed.
WATCH_TRACKS = """() => {
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  window.tracks = [];
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    const stream = await open(constraints);
    tracks.push(...stream.getTracks());
    return stream;
  };
}"""
# The tiny models would finish before a test could tap, so these two tap from within the page.
CANCEL_THE_NEXT_RUN = """() => {
  const post = Worker.prototype.postMessage;
  Worker.prototype.postMessage = function (message) {
    Worker.prototype.postMessage = post;
    this.postMessage(message);
    queueMicrotask(() => document.getElementById("record").click());
  };
}"""
STOP_AT_THE_FIRST_PIECE = """() => new MutationObserver((_, observer) => {
  if (!document.querySelector(".assistant")?.textContent) return;
  observer.disconnect();
  document.getElementById("send").click();
}).observe(document.getElementById("conversation"), { childList: true, subtree: true })"""


def allow(page, device):
    page.context.grant_permissions([device])
    page.evaluate(WATCH_TRACKS)


def track_states(page):
    return page.evaluate("tracks.map((track) => track.readyState)")


def test_the_camera_is_labelled_until_its_page_is_left(app):
    allow(with_model(app, "Photo"), "camera")
    press(app, "Start camera")
    expect(app.locator("#labels li").first).to_have_text(re.compile(r"^blue(9\d|100)%$"))
    assert track_states(app) == ["live"]
    go_to(app, "Draw")
    assert track_states(app) == ["ended"]


def test_without_the_camera_a_photo_is_picked(app):
    press(with_model(app, "Photo"), "Start camera")
    expect(app.locator("#photo-status")).to_have_text(re.compile("is blocked.*or pick a photo"))
    pick(app, "#photo-file", "notes.jpg", b"no picture")
    expect(app.locator("#photo-status")).to_contain_text("cannot read that file as a picture")
    pick(app, "#photo-file", "large.png", picture((20, 150, 30), (3000, 2000)))
    red, green, blue = COLOURS
    expect(app.locator("#labels li")).to_have_text([f"{green}75%", f"{blue}15%", f"{red}10%"])


def test_the_microphone_is_written_down_and_then_closed(app):
    allow(with_model(app, "Speech"), "microphone")
    press(app, "Record")
    expect(app.locator("#clock")).not_to_have_text(re.compile("^$|^[01] s"))
    press(app, "Stop")
    expect(app.locator("#transcript")).to_have_text(re.compile("^low( low)*$"))
    assert track_states(app) == ["ended"]


def test_without_the_microphone_a_recording_is_picked(app):
    status = with_model(app, "Speech").locator("#speech-status")
    press(app, "Record")
    expect(status).to_have_text(re.compile("is blocked.*or pick a recording"))
    pick(app, "#speech-file", "notes.wav", b"no sound")
    expect(status).to_contain_text("cannot read that file as sound")
    pick(app, "#speech-file", "silence.wav", recording(0))
    expect(status).to_contain_text("No words were heard")
    app.evaluate(CANCEL_THE_NEXT_RUN)
    pick(app, "#speech-file", "tone.wav", recording(300))
    expect(status).to_contain_text("Cancelled")
    pick(app, "#speech-file", "tones.wav", recording(700, 300, 700))
    expect(app.locator("#transcript")).to_have_text("<b>high low <b>high")


def test_a_chat_goes_on_after_a_reply_is_stopped(app):
    bubbles, status = (
        with_model(app, "Chat").locator("#conversation p"),
        app.locator("#chat-status"),
    )
    app.evaluate(STOP_AT_THE_FIRST_PIECE)
    send(app, "Sleep!")
    expect(status).to_contain_text("Stopped")
    assert re.fullmatch("z{1,399}", bubbles.last.inner_text())

    app.get_by_label("Message").fill("<i>Hello?")
    app.eval_on_selector("#send", "(button) => { button.click(); button.click(); }")
    expect(app.get_by_label("Message")).to_have_value("<i>Hello?")
    expect(bubbles).to_have_count(2)
    expect(status).to_contain_text("Stopped")
    press(app, "Send")
    expect(bubbles).to_have_text(["Sleep!", re.compile("z+"), "<i>Hello?", REPLY])
    expect(status).to_contain_text("tokens a second")


def test_a_full_conversation_says_so_and_starts_anew(app):
    bubbles, status = (
        with_model(app, "Chat").locator("#conversation p"),
        app.locator("#chat-status"),
    )
    send(app, "x" * 2000 + "!")
    expect(status).to_contain_text("The conversation is full")
    send(app, "More?")
    expect(status).to_have_text(re.compile("no room for a reply.*New chat"))
    press(app, "New chat")
    app.get_by_label("Message").press("Enter")
    expect(bubbles).to_have_text(["More?", REPLY])


def test_any_file_is_timed_and_self_tested_and_its_text_stays_text(app, tmp_path):
    markup, path = "<img src=x onerror=alert(1)>", tmp_path / "model.eflow"
    source = small_models.cnn()
    source.graph.output[0].name = source.graph.node[-1].output[0] = f"{markup} out"
    metadata = {markup: markup, "sizes": json.dumps({"é": [1, 2], "b": []}), "note": "[draft"}
    ef.convert({f"{markup} entry": source}, path, metadata=metadata, self_test=True)
    report = report_on(app, f"{markup} é.eflow", path.read_bytes())
    assert (report.count(markup), app.locator("#report img").count()) == (5, 0)
    assert re.search(r"Passed.*Latency, one thread\s+[\d.]+ [µm]s.*\[1, 3, 8, 8]", report, re.S)
    assert {"é: 1, 2, b: none", "[draft"} <= set(app.locator("dd").all_inner_texts())

    ef.convert(small_models.lookup(), path)
    report = report_on(app, "untested.eflow", path.read_bytes())
    assert re.search(r"holds no self-test.*Latency.*int64\[1, 64]", report, re.S)
    assert "cut short" in report_on(app, "cut.eflow", path.read_bytes()[:-9])
    assert "model; edgeflow convert makes one" in report_on(app, "notes.txt", b"some other file")
    expect(app.locator("#report code")).to_have_text("edgeflow convert")


def test_back_returns_to_the_page_before(app):
    for tab in "Chat", "Test":
        go_to(app, tab)
    for page in "#chat", "#draw":
        app.go_back()
        expect(app.locator(page)).to_be_visible()
        expect(app.locator("main:visible")).to_have_count(1)


def test_a_drawing_stays_on_the_pad_when_the_phone_is_turned(app):
    ink_in_middle_and_last_rows = """(pad) => {
      const row = (y) => pad.getContext("2d").getImageData(0, y, pad.width, 1).data.some(Boolean);
      return [row(pad.height >> 1), row(pad.height - 1)];
    }"""
    draw(app, DRAWINGS[0][1])
    app.set_viewport_size({"width": 844, "height": 390})
    settle(app)
    assert app.eval_on_selector("#pad", ink_in_middle_and_last_rows) == [True, False]


def test_every_control_is_on_the_screen_and_large_enough_for_a_finger(app):
    controls = app.locator(":is(button, a, label, #draft):visible")
    boxes_of = "(all) => all.map((x) => [x.textContent, x.getBoundingClientRect().toJSON()])"
    draw(app, DRAWINGS[3][1], size=140)
    for tab in "Draw", "Photo", "Speech", "Chat", "Test":
        (go_to if tab in ("Draw", "Test") else with_model)(app, tab)
        for width, height in (320, 568), (390, 844), (568, 320), (844, 390):
            app.set_viewport_size({"width": width, "height": height})
            photograph(app, f"{tab}-{width}")
            boxes = controls.evaluate_all(boxes_of)
            assert len(boxes) > len(app.get_by_role("link").all())
            for name, box in boxes:
                place = (tab, width, name)
                assert min(box["width"], box["height"]) >= 44, place
                assert 0 <= box["left"] <= box["right"] <= width, place
                assert 0 <= box["top"] <= box["bottom"] <= height, place
