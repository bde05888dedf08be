"""The demo's page of digits: reading them, learning corrections, and taking those back."""

import re

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.demo import load_digits
from support.demo_visits import (
    DRAWINGS,
    TRIANGLE,
    draw,
    expect,
    go_to,
    line,
    opened,
    photograph,
    press,
)
from support.native_builds import RUNTIME

SEVEN, OTHER_SEVEN = DRAWINGS[8][1], [line((0.2, 0.08), (0.8, 0), (0.52, 1))]
BREAK_STORAGE = """() => {
  Storage.prototype.setItem = () => { throw new DOMException("", "QuotaExceededError"); };
}"""


def accuracy_of(interpreter):
    _, (images, digits) = load_digits()
    return (interpreter.run({"image": images})["scores"].argmax(1) == digits).mean()


def teach(page, strokes, digit):
    """Gives the advice that follows."""
    draw(page, strokes)
    press(page, f"Correct it to {digit}")
    expect(page.locator("#advice")).to_contain_text(f"Learned your {digit} in")
    return page.inner_text("#advice")


@pytest.mark.parametrize("model", ["float", "int8"])
def test_each_model_knows_the_held_out_digits(digits, model):
    accuracy = accuracy_of(ef.Interpreter(digits / f"{model}.eflow"))
    print(f"{model}: {accuracy:.1%}")
    assert accuracy > 0.97


def test_both_models_read_large_and_small_drawings_and_show_their_figures(app, digits):
    for index, (digit, strokes) in enumerate(DRAWINGS):
        assert draw(app, strokes, size=[230, 90][index % 2]) == digit
        app.tap("#float" if index % 2 else "#int8")
        assert app.inner_text("#digit") == str(digit)
    for model in "float", "int8":
        size = (digits / f"{model}.eflow").stat().st_size
        figures = app.inner_text(f"#{model} .figures")
        assert re.fullmatch(rf"{round(size / 1000)} KB · [\d.]+ [µm]s", figures)


def test_scores_follow_the_finger_before_it_lifts(app):
    assert draw(app, DRAWINGS[0][1], lift=False) == 0
    bars = "(buttons) => buttons.map((x) => Number(x.style.getPropertyValue('--score')))"
    scores = app.eval_on_selector_all(".score", bars)
    assert (np.argmax(scores), sum(scores)) == (0, pytest.approx(1, abs=0.02))


@pytest.mark.parametrize(
    ("taught", "other"), [("int8", "float"), pytest.param("float", "int8", marks=pytest.mark.slow)]
)
def test_a_correction_is_learned_shared_and_kept(app, host, digits, taught, other):
    app.tap(f"#{taught}")
    assert draw(app, TRIANGLE) != 9
    assert re.fullmatch(r"Learned your 9 in \d+ steps\.", teach(app, TRIANGLE, 9))
    app.tap(f"#{other}")
    assert app.inner_text("#digit") == "9"
    opened(app, host.url)
    here = ef.Interpreter(digits / "float.eflow")
    saved = app.evaluate("JSON.parse(localStorage['edgeflow digits']).lessons[0].state")
    here.restore_state(bytes(saved))
    assert accuracy_of(here) > 0.95
    assert draw(app, [TRIANGLE[0] * [0.9, 1.05]], size=150) == 9


def test_the_later_correction_wins(app):
    teach(app, SEVEN, 8)
    assert "replaces an earlier correction" in teach(app, OTHER_SEVEN, 7)
    assert "replaces" not in teach(app, TRIANGLE, 9)
    assert [draw(app, shape) for shape in (SEVEN, OTHER_SEVEN, TRIANGLE)] == [7, 7, 9]


def test_the_last_correction_is_undone_and_forgetting_says_what_is_lost(app, host):
    untaught = draw(app, TRIANGLE)
    teach(app, TRIANGLE, 9)
    teach(app, SEVEN, 8)
    press(opened(app, host.url), "Undo…")
    expect(app.get_by_role("dialog")).to_contain_text(re.compile("2 corrections.*as 8.*lost", re.S))
    photograph(app, "undo")
    press(app, "Undo the last correction")
    assert [draw(app, SEVEN), draw(app, TRIANGLE)] == [7, 9]

    teach(app, SEVEN, 8)
    press(app, "Undo…")
    press(app, "Cancel")
    assert draw(app, SEVEN) == 8
    press(app, "Undo…")
    press(app, "Forget all 2 corrections")
    opened(app, host.url)
    assert [draw(app, SEVEN), draw(app, TRIANGLE)] == [7, untaught]
    expect(app.locator("#undo")).to_be_hidden()


def test_what_could_not_be_saved_is_not_claimed(app):
    teach(app, TRIANGLE, 9)
    app.evaluate(BREAK_STORAGE)
    assert "could not be saved" in teach(app, SEVEN, 8)
    press(app, "Undo…")
    press(app, "Undo the last correction")
    expect(app.locator("#advice")).to_contain_text("undone for now, but that could not be saved")


@pytest.mark.parametrize("path", ["/site/int8.eflow", "/site/edgeflow/wasm/"])
def test_a_failed_download_hides_the_pad_and_can_be_tried_again(host, phone, path):
    host.faults[path] = "refused"
    phone.goto(host.url)
    expect(phone.locator("#loading-status")).to_contain_text(re.compile("not be loaded.*503"))
    expect(phone.locator("#pad")).to_be_hidden()
    host.faults.clear()
    press(phone, "Try again")
    expect(phone.locator("#pad")).to_be_visible()
    assert draw(phone, SEVEN) == 7


def test_same_bits_is_explained_on_a_tap_and_stays_with_the_digits(app):
    press(app, "✓ Same bits")
    expect(app.get_by_role("dialog")).to_contain_text(re.compile("digit models.*very bytes"))
    press(app, "Close")
    go_to(app, "Test")
    expect(app.locator("#proof")).to_be_hidden()


def test_a_browser_that_does_not_fuse_still_reads_digits_and_says_so(host, phone):
    phone.add_init_script(path=RUNTIME.parent / "tests/web/without-relaxed-simd.mjs")
    assert draw(opened(phone, host.url), DRAWINGS[3][1]) == 2
    expect(phone.locator("#proof")).to_have_text("Self-test: differs")
