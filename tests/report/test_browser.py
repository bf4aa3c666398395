import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from running import audit_quickly, explain, write

from tensorshare._report import excerpts, html
from tensorshare._rules import registry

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
    folder = tmp_path_factory.mktemp("page")
    return with_sources(explain(folder, PROGRAM).report, folder)


def with_sources(saved, folder):
    return saved | {"sources": excerpts.sources_for_display(saved, folder)}


@pytest.fixture
def open_page(tmp_path):
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)

        def opened(report, **options):
            path = tmp_path / "report.html"
            path.write_text(html.render(report, registry.texts()), encoding="utf-8")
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

    (shared,) = page.locator("#maps article", has_text="grid[:, 2:]").all()
    tracks = shared.locator(".track")
    assert bars(tracks.nth(0)) == [(0, 16)]
    assert bars(tracks.nth(1)) == [(2, 2), (6, 2), (10, 2), (14, 2)]
    assert bars(shared.locator(".track.written")) == [(2, 2)]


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
    page.locator("#findings a.place").first.press("Enter")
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


MANY = """
    import numpy as np
    import pretrain
    b = np.zeros((8, 4))
    left, last = b[:, :3], b[:, 3]
    pieces = np.split(b, 4)
    b[[0, 1]] = 7
    for row in range(8):
        left[row] = 1
    singles = np.split(np.zeros(40), 40)
    history, live = [], {"b": b}
    for _ in range(3):
        pretrain.advance(b)
        history.append(dict(live, a_rather_long_key_to_make_the_line_wider_than_a_telephone=b))
    print(np.stack([b for entry in history for b in entry.values()]).astype(np.float32).sum())
    1 / 0
"""


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    write(folder, "from stepping import step\ndef advance(x):\n    step(x)", "pretrain.py")
    write(folder, "def step(x):\n    x += 1\n    x.view()", "stepping.py")
    return with_sources(explain(folder, MANY, "--watch", "program.py:3").report, folder)


def band(page, text):
    label = page.locator("div > code", has_text=re.compile(f"^{re.escape(text)}$"))
    return page.locator(".band", has=label).first


def test_the_page_has_the_ending_suspects_and_watches(open_page, many):
    page = open_page(many)
    assert "raised ZeroDivisionError at program.py:15" in page.inner_text("#run")
    assert "doubt" in page.inner_text("#suspects")
    assert "b[[0, 1]] = 7" in page.inner_text("#watches")
    assert page.locator("#parameters").is_hidden()


def test_the_map_claims_no_more_than_was_seen(open_page, many):
    page = open_page(many)
    assert "the elements that changed within" in band(page, "b[[0, 1]] = 7").inner_text()
    assert band(page, "left[row] = 1").locator("i").count() == 8
    assert "has no byte in common with b[:, 3]" in band(page, "b[:, :3]").inner_text()
    assert all(band(page, f"np.split(b, 4)[{number}]").count() for number in range(4))
    assert "28 more views or writes are left out" in page.inner_text("#maps")


def test_a_file_is_matched_whole_and_rows_are_counted(open_page, report):
    rows = [{**report["conversions"][0], "file": file} for file in ("train.py", "pretrain.py")]
    page = open_page({**report, "conversions": rows})
    page.select_option("#in-file", "train.py")
    assert page.inner_text("#count") == "1 of 2 rows."
    page.select_option("#in-file", "")
    page.fill("#filter", "train.py")
    assert page.inner_text("#count") == "1 of 2 rows."


def test_a_place_in_the_filter_keeps_the_finding_there(open_page, report):
    page = open_page(report)
    page.fill("#filter", "program.py:5")
    assert page.locator("#findings article").count() == 1
    page.fill("#filter", "program.py:4")
    assert page.locator("#findings article").count() == 0


def test_typing_leaves_the_table_in_view(open_page, many):
    page = open_page(many)
    page.click("nav a[href='#conversions']")
    before = page.locator("#conversions").bounding_box()["y"]
    page.keyboard.press("/")
    page.keyboard.type("float32")
    assert page.locator("#conversions").bounding_box()["y"] == pytest.approx(before, abs=2)


def test_back_returns_from_a_source_line(open_page, many):
    page = open_page(many)
    page.select_option("#memory", "copied")
    link = page.locator("#conversions tbody a").first
    link.scroll_into_view_if_needed()
    before, rows = page.evaluate("scrollY"), page.inner_text("#count")
    link.click()
    assert page.evaluate("scrollY") != before
    page.go_back()
    page.wait_for_function(f"() => Math.abs(scrollY - {before}) < 2")
    assert (page.input_value("#memory"), page.inner_text("#count")) == ("copied", rows)


def test_the_controls_agree_with_the_rows_after_a_visit_elsewhere(open_page, many):
    page = open_page(many)
    page.select_option("#memory", "copied")
    page.goto("about:blank")
    page.go_back()
    shown = set(page.locator("td[data-name=memory]").all_inner_texts())
    assert (page.input_value("#memory") == "copied") == (shown == {"copied"})


def test_a_frame_in_a_file_with_no_conversion_is_a_link(open_page, many):
    page = open_page(many)
    assert "pretrain.py" not in {row["file"] for row in many["conversions"]}
    page.locator("#findings a", has_text="pretrain.py:3").first.click()
    assert "step(x)" in page.inner_text("tr:focus")


def test_the_fix_has_its_import_and_the_page_explains_itself(open_page, many):
    page = open_page(many)
    assert "import copy" in page.inner_text("#findings")
    page.click("#findings a.label")
    assert page.inner_text(":target") == "stale-snapshot"
    assert "kept for later" in page.inner_text("#rules") and "disjoint" in page.inner_text("#words")


def test_nothing_is_cut_off_on_a_telephone(open_page, many):
    page = open_page(many, viewport={"width": 390, "height": 800})
    edges = "cells => Math.max(...cells.map(cell => cell.getBoundingClientRect().right))"
    assert page.eval_on_selector_all("article td, .rows td", edges) <= 390
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_what_is_hidden_or_left_out_is_counted(open_page, report):
    row = {"file": "program.py", "line": 1, "expression": "f(a)", "argument": "a"}
    mutations = [row | {"count": 1, "observed": 1}] * 250
    page = open_page(report | {"mutations": mutations, "maps_left_out": 7, "unfinished": True})
    assert "50 left" in page.inner_text("#mutations")
    assert "7 more places" in page.inner_text("#maps")
    assert "Unfinished" in page.get_by_role("alert").inner_text()
    page.fill("#filter", "nothing matches this")
    assert "The filter hides all 1." in page.inner_text("#findings")


def test_a_lost_write_is_drawn_beside_its_target(open_page, report):
    picture = open_page(report).locator("#maps article", has_text="The copy that took the write")
    copy, target = picture.locator(".drawing").all()
    assert (copy.locator(".written").count(), target.locator(".written").count()) == (1, 0)
    assert "stayed as it was" in target.inner_text()


def test_a_second_array_from_one_line_has_a_map(tmp_path):
    text = "import numpy as np\na, b = [np.ones(n) for n in (2, 3)]\na[1:]\nb[1:]"
    assert [picture["bytes"] for picture in explain(tmp_path, text).report["allocations"]] == [
        16,
        24,
    ]


def test_clearing_a_filter_that_matched_nothing_returns_to_the_place(open_page, many):
    page = open_page(many)
    page.locator("#conversions tbody tr").nth(5).scroll_into_view_if_needed()
    before = page.evaluate("scrollY")
    page.keyboard.press("/")
    page.keyboard.type("qqq")
    for _ in "qqq":
        page.keyboard.press("Backspace")
    assert before > 0 and abs(page.evaluate("scrollY") - before) < 2


def test_back_and_show_more_keep_the_keyboards_place(open_page, report):
    rows = [{**report["conversions"][0], "reason": f"row {n}"} for n in range(201)]
    page = open_page(report | {"conversions": rows})
    page.locator("#conversions .more").press("Enter")
    assert "row 200" in page.evaluate("document.activeElement.innerText")
    link = page.locator("#findings a.place").first
    link.press("Enter")
    page.go_back()
    expect(link).to_be_focused()


def test_rules_read_as_prose(open_page, report):
    findings = [{**report["findings"][0], "rule": rule} for rule in registry.RULES]
    page = open_page(report | {"findings": findings})
    prose = page.evaluate("""[...document.querySelectorAll("#rules dd")]
        .flatMap((text) => [...text.childNodes]).map((node) => node.data ?? "").join("")""")
    assert "\n• It was kept" in prose
    assert not re.search(r"[*`#]|\]\(|(^|\s)- ", prose)


def test_narrow_code_wraps_between_words(open_page, tmp_path):
    name = "measurements_of_the_day"
    text = f"import numpy as np\n{name} = np.ones((2, 2))\n"
    text += f"{name}[{name}.astype(bool)][0] = {name}.size"
    report = with_sources(explain(tmp_path, text).report, tmp_path)
    page = open_page(report, viewport={"width": 400, "height": 800})
    pieces = page.evaluate(
        """(name) => {
            const found = [], walker = document.createTreeWalker(document.querySelector("main"), 4);
            while (walker.nextNode()) {
                const range = new Range(), start = walker.currentNode.data.indexOf(name);
                if (start < 0) continue;
                range.setStart(walker.currentNode, start);
                range.setEnd(walker.currentNode, start + name.length);
                found.push(range.getClientRects().length);
            }
            return found;
        }""",
        name,
    )
    assert len(pieces) > 5 and max(pieces) == 1


def test_the_source_marks_the_line_that_crashed(open_page, tmp_path):
    report = with_sources(explain(tmp_path, "x = 1\nx / 0\n").report, tmp_path)
    assert "x / 0" in open_page(report).inner_text(
        "#source tr:has-text('raised ZeroDivisionError')"
    )


def test_the_grid_of_losses_and_modules(open_page, report):
    loss = {"file": "program.py", "line": 2, "role": "backward"}
    row = {"name": HOSTILE, "parameters": 2, "gradients": ["leaked", "none"], "moved": "yes"}
    table = {
        "optimizer": "adam",
        "steps": 3,
        "locations": [],
        "losses": [loss] * 2,
        "modules": [row],
    }
    page = open_page(report | {"training": [table]})
    cells = page.locator("#training .grid tbody :is(th, td)").all_inner_texts()
    assert cells == [HOSTILE, "leaked", "\N{EN DASH}", "yes"]
    assert open_page(report).locator("#training").is_hidden()


def test_an_audit_has_a_table_that_the_filter_narrows(open_page, tmp_path):
    program = """
        import numpy as np
        def keeps(x): return x
        def centre(x):
            x = np.asarray(x)
            x -= 1
        def idle(x): return x
        keeps(np.ones(2)), centre(np.ones(2)), centre([1.0])
    """
    page = open_page(with_sources(audit_quickly(tmp_path, program).report, tmp_path))
    rows = page.locator("#effects tr")
    expect(rows).to_have_count(2)
    expect(rows.first).to_contain_text("changes x when it is float64, and not when it is a list")
    expect(page.locator("#not_run")).to_contain_text("idle")
    expect(page.locator("#conversions")).to_be_hidden()
    page.fill("#filter", "keeps")
    expect(rows).to_have_count(1)


def test_a_long_path_pushes_no_column_out_of_view(open_page, tmp_path):
    folder = "experiments/sequence_models/second_attempt/with_longer_windows/preprocessing"
    helper = """
        def centred(x):
            flat = x.reshape(-1)
            flat -= flat.mean()
            return flat.astype("float32").max()
    """
    write(tmp_path, helper, f"{folder}/normalising.py")
    caller = "from normalising import centred\ndef peak(x):\n    return centred(x)"
    write(tmp_path, caller, f"{folder}/summarising.py")
    text = f"""
        import sys; sys.path.append({folder!r})
        import numpy as np, summarising
        x = np.arange(4.0)
        print(summarising.peak(x), x.sum())
    """
    report = with_sources(explain(tmp_path, text).report, tmp_path)
    page = open_page(report, viewport={"width": 1024, "height": 800})
    cells = page.locator('td[data-name="bytes"], #findings .aside .place').all()
    assert len(cells) >= 4
    assert all(box["x"] + box["width"] <= 1024 for box in (cell.bounding_box() for cell in cells))
    assert (
        page.locator(f'.place[title="{folder}/summarising.py"]').first.inner_text()[:-1]
        == "…/summarising.py:"
    )
