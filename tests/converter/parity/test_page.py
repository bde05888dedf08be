import numpy as np
import pytest

from edgeflow_converter import convert
from edgeflow_converter.parity import verify
from support import small_models as models
from support.browser import launch_chromium
from support.toolchains import require

NAME = '<b id="x">conv</b> & "é"'


@pytest.mark.parametrize("damage", [1, np.nan])
def test_the_page_draws_itself_from_one_file_and_names_stay_text(tmp_path, damage):
    require("chromium")
    playwright = pytest.importorskip("playwright.sync_api")

    def corrupt(weights):
        weights["stem"][0] += damage

    source, path = models.cnn(), tmp_path / "page.html"
    source.graph.node[0].name = NAME
    verify(source, convert(models.cnn(corrupt), tmp_path / "m.eflow").path, report=path)
    with playwright.sync_playwright() as driver:
        page = launch_chromium(driver).new_page(viewport={"width": 400, "height": 800})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        assert (requests, complaints) == ([path.as_uri()], [])
        assert NAME in page.inner_text(".cause")
        assert page.locator("#x").count() == 0
        assert page.locator("svg").count() == 4
        assert page.locator("svg rect.culprit").first.bounding_box()["height"] > 10
        assert page.evaluate("document.documentElement.scrollWidth") == 400
