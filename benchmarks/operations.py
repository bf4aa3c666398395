"""The cost of compare, sharing, the matrix, merging and the HTML page."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import torch
from playwright.sync_api import sync_playwright
from tabulate import tabulate

from tensorshare import compare, sharing
from tensorshare._advice import catalogue, matrix
from tensorshare._report import html
from tensorshare._rules import registry

REPORT = json.loads((Path(__file__).parent.parent / "tests/saved/format-1.json").read_text())


def best(call, number=1):
    return min(timeit.repeat(call, number=number, repeat=5)) / number


def comparing():
    for size in (10, 100_000_000):
        a, b = torch.empty(size), torch.empty(size)
        for name, other in (("a view", a[1:]), ("a copy", b)):
            seconds = best(lambda a=a, other=other: compare(a, other), 5000)
            yield f"`compare` with {name}, {size:,} elements", f"{seconds * 1e6:.1f} µs"


def grouping():
    table = torch.empty(10_000, 10_000, dtype=torch.uint8)
    kinds = {
        "separate tensors": [torch.empty(4) for _ in range(10_000)],
        "rows of one tensor": list(table),
        "columns of one tensor": list(table.T),
        "overlapping views": [table[i:] for i in range(10_000)],
    }
    for name, tensors in kinds.items():
        yield f"`sharing`, 10,000 {name}", f"{best(lambda t=tensors: sharing(t=t)):.2f} s"


def surveying():
    for module, _ in catalogue.OPTIONAL.values():
        __import__(module)
    started = time.perf_counter()
    cells = matrix.survey([], []).cells
    yield (
        f"the matrix after imports, {len(cells):,} cells",
        f"{time.perf_counter() - started:.2f} s",
    )


def merging(folder):
    for count in (100, 1000):
        files = [folder / f"{rank}.json" for rank in range(count)]
        for rank, file in enumerate(files):
            findings = [{**finding, "ranks": [rank]} for finding in REPORT["findings"]]
            file.write_text(json.dumps({**REPORT, "findings": findings}))
        command = [sys.executable, "-m", "tensorshare", "report", *files]
        seconds = best(lambda c=command: subprocess.run(c, check=True, capture_output=True))
        yield f"`tensorshare report` on {count:,} files", f"{seconds:.2f} s"


def opening(folder):
    row, page = REPORT["conversions"][0], folder / "report.html"
    rows = [{**row, "line": line} for line in range(1, 10_001)]
    sources = {row["file"]: f"x = {row['expression']}\n" * 10_000}
    report = {**REPORT, "conversions": rows, "sources": sources}
    page.write_text(html.render(report, registry.texts()), "utf-8")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        tab.goto(page.as_uri())
        tab.screenshot()
        yield (
            "opening and painting a page of 10,000 sites",
            f"{time.perf_counter() - started:.2f} s",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        rows = [*comparing(), *grouping(), *merging(Path(name)), *opening(Path(name)), *surveying()]
    print(tabulate(rows, ["operation", "time"], "github"))
