"""The page of operators says what the importers read."""

import runpy
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_page_of_operators_is_current():
    page = runpy.run_path(str(DOCS / "list_operators.py"))["page"]()
    assert (DOCS / "operators.md").read_text() == page, "run docs/list_operators.py"
