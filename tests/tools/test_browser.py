import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from running import explain

from tensorshare._report import html

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs chromium")
HOSTILE = "</script><!--<img src=x onerror=alert(1)>$data"
PROGRAM = f"""
    import numpy as np
    grid = np.ones((4, 4))
    right = grid[:, 2:]
    right[0] = 0
    grid[[0, 1]][:, 0] = len({HOSTILE!r})
    grid.astype(np.float32).sum()
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return explain(tmp_path_factory.mktemp("page"), PROGRAM).report


@pytest.fixture
def open_page(tmp_path):
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)

        def opened(report, **options):
            path = tmp_path / "report.html"
            path.write_text(html.render(report), encoding="utf-8")
            page = browser.new_page(offline=True, **options)
            for event in ("pageerror", "console", "dialog"):
                page.on(event, lambda what: trouble.append(what))
            page.on("request", lambda r: r.url == path.as_uri() or trouble.append(r.url))
            page.goto(path.as_uri())
            return page

        yield opened
    assert trouble == []


def test_source_text_stays_text(open_page, report):
    page = open_page(report)
    assert HOSTILE in page.inner_text("#findings")
    assert HOSTILE in page.inner_text("#source")
    assert page.locator("img").count() == 0


def test_the_map_lays_views_and_writes_over_the_allocation(open_page, report):
    page = open_page(report)

    def bars(track):
        whole = track.bounding_box()
        boxes = [bar.bounding_box() for bar in track.locator("i").all()]
        scale = 16 / whole["width"]
        return [(round((b["x"] - whole["x"]) * scale), round(b["width"] * scale)) for b in boxes]

    tracks = page.locator(".track")
    assert bars(tracks.nth(0)) == [(0, 16)]
    assert bars(tracks.nth(1)) == [(2, 2), (6, 2), (10, 2), (14, 2)]
    assert bars(page.locator(".track.written")) == [(2, 2)]


def test_filter_sort_and_links_by_keyboard(open_page, report):
    page = open_page(report)
    rows = page.locator("#conversions tbody tr")
    page.keyboard.press("/")
    page.keyboard.type("float32")
    assert rows.count() == 1
    page.fill("#filter", "")
    page.press("#by-bytes", "Enter")
    assert "64 B" in rows.first.inner_text()
    assert page.evaluate("document.activeElement.id") == "by-bytes"
    page.select_option("#memory", "shared")
    assert rows.count() == 1
    page.locator("#findings a").first.press("Enter")
    assert "error[lost-write]: written" in page.inner_text("tr:focus")


def test_light_and_dark(open_page, report):
    page, background = (
        open_page(report, color_scheme="dark"),
        "getComputedStyle(document.body).backgroundColor",
    )
    assert page.evaluate(background) == "rgb(15, 19, 24)"
    page.press("#theme", "Space")
    assert page.evaluate(background) == "rgb(255, 255, 255)"


def test_a_large_report_is_shown_a_page_at_a_time(open_page, report):
    rows = [{**report["conversions"][0], "line": line} for line in range(1, 10_001)]
    page = open_page({**report, "conversions": rows, "sources": {"program.py": "x\n" * 10_000}})
    assert page.locator("#conversions tbody tr").count() == 200
    page.fill("#filter", "program.py:9876")
    page.click("#conversions tbody a")
    assert page.inner_text("tr:focus th") == "9876"
