import functools
import json
import operator

import jsonschema
import pytest
from running import ROOT, explain, tool

from tensorshare._process.terminal import STDERR
from tensorshare._report import excerpts, html, sarif, text
from tensorshare._report.loading import SCHEMA, load
from tensorshare._report.merge import merge
from tensorshare._rules import registry

PROGRAM = """
    import numpy as np
    secret = np.full((300, 500), 31337.0 + 1)
    view = secret.reshape(-1)
    view[:10] = 0
    secret[[0, 1]][:, 0] = len("\x1b[2J</script>")
    for step in range(100):
        part = secret.astype(np.float32); part[0] = step; part.sum()
"""
RELEASED = ROOT / "tests/saved/format-1.json"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return explain(tmp_path_factory.mktemp("report"), PROGRAM).report


def saved(folder, report, name="saved.json"):
    (folder / name).write_text(json.dumps(report))
    return name


def test_json_follows_its_schema_and_holds_no_values(report):
    jsonschema.validate(report, json.loads(SCHEMA.read_text()))
    assert "31338" not in json.dumps(report)
    (allocation,) = [one for one in report["allocations"] if "beside" not in one]
    assert allocation["bytes"] == 300 * 500 * 8
    assert [write["runs"] for write in allocation["writes"]] == [[[0, 80]]]


def test_text_has_findings_then_rows_then_a_summary(report):
    shown = text.render(report)
    assert shown.startswith("error[lost-write]")
    assert shown.index("fix") < shown.index("where")
    assert shown.endswith("tensorshare: 1 error; 1 suspect; 3 conversion sites; ~60.0 MB copied\n")
    assert "~100" in shown
    assert "\x1b" not in shown


def test_colour_only_on_a_terminal_that_wants_it(tmp_path, report, monkeypatch):
    assert "\x1b" not in tool(tmp_path, "report", saved(tmp_path, report)).stdout
    monkeypatch.setattr("os.isatty", lambda _: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("WT_SESSION", "1")  # Windows Terminal
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert STDERR.wants_colour
    monkeypatch.setenv("NO_COLOR", "1")
    assert not STDERR.wants_colour


def test_a_long_report_fits_and_says_what_it_folded(tmp_path, report):
    long = {"file": "deep/" * 30 + "x" * 50 + ".py", "expression": "f" * 300, "reason": "why " * 60}
    rows = [{**report["conversions"][0], **long, "line": n, "count": 10**12} for n in range(200)]
    name = saved(tmp_path, {**report, "conversions": rows})
    folded, whole = (tool(tmp_path, "report", *more, name).stdout for more in ([], ["--all"]))
    assert "200 rows left out; --all shows every row" in folded
    assert whole.count("shared ") == 200
    assert max(map(len, (folded + whole).split("\n"))) <= 100


def test_merging_adds_counts_and_lists_ranks(report):
    def on(rank):
        return {**report, "findings": [{**f, "ranks": [rank]} for f in report["findings"]]}

    merged = merge(map(on, [5, 0, 1, 2]))
    assert [row["count"] for row in merged["conversions"]] == [4, 4, 400]
    assert [finding["ranks"] for finding in merged["findings"]] == [[0, 1, 2, 5]]
    assert "ranks     0-2, 5" in text.render(merged)


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda r: json.dumps(r)[:-40], "is truncated or is not JSON"),
        (lambda r: "", "is truncated or is not JSON"),
        (lambda r: "[" * 100_000, "is truncated or is not JSON"),
        (lambda r: '{"name": "package"}', "is not a tensorshare report"),
        (lambda r: "[1]", "is not a tensorshare report"),
        (lambda r: json.dumps({**r, "findings": [{"rule": 1}]}), "is not a tensorshare report"),
        (lambda r: json.dumps({**r, "format": 2}), "is in format 2"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, report, damage, says):
    (tmp_path / "bad.json").write_text(damage(report))
    run = tool(tmp_path, "report", saved(tmp_path, report), "bad.json")
    assert (run.code, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert f"bad.json {says}" in run.stderr


@pytest.mark.parametrize("form", ["text", "json", "html", "sarif"])
@pytest.mark.parametrize("file", sorted(RELEASED.parent.iterdir()), ids=lambda path: path.stem)
def test_a_report_saved_by_an_earlier_release_opens_in_every_format(tmp_path, file, form):
    run = tool(tmp_path, "report", "--format", form, file)
    assert (run.code, run.stderr) == (0, "")
    assert "stale-snapshot" in run.stdout
    if form == "json":
        assert json.loads(run.stdout) == {"sources": {}, **load(file)}


@pytest.mark.parametrize("form", ["text", "html", "sarif"])
def test_only_the_required_keys_and_a_byte_order_mark(tmp_path, form):
    place = {"file": "a.py", "line": 1}
    row = {**place, "column": 0, "expression": "f(x)", "source": {"expression": "x"}, "result": {}}
    row |= {"memory": "shared", "gradient": "cut", "reason": "", "count": 1, "observed": 1}
    finding = {"rule": "r", "severity": "hint", "message": "m", "fix": ""}
    least = {
        "format": 1,
        "conversions": [{**row, "bytes_copied": 0}],
        "findings": [{**finding, "locations": [{**place, "role": "kept"}]}],
        "internal_errors": [],
    }
    (tmp_path / "least.json").write_text(json.dumps(least), encoding="utf-8-sig")
    run = tool(tmp_path, "report", "--format", form, "--fail-on", "hint", "least.json")
    assert (run.code, run.stderr) == (1, "")
    assert "a.py" in run.stdout


def test_sarif_tells_the_story_with_paths_from_the_projects_root(tmp_path):
    (tmp_path / ".git").mkdir()
    folder = tmp_path / "my src"
    explain(folder, PROGRAM)
    log = json.loads(tool(folder, "report", "--format", "sarif", "report.json").stdout)
    (result,) = log["runs"][0]["results"]
    assert (log["version"], result["ruleId"], result["level"]) == ("2.1.0", "lost-write", "error")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20src/program.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 5, "startColumn": 1, "endLine": 5, "endColumn": 15},
    }
    roles = [place["message"]["text"].split(":")[0] for place in result["relatedLocations"]]
    assert roles == ["copied", "written"]


def test_ranks_never_overwrite_each_other(tmp_path):
    (tmp_path / "program.py").write_text("")
    for rank in "01":
        for output in ("r.json", "new/{rank}.json"):
            tool(tmp_path, "explain", "--output", output, "program.py", RANK=rank, WORLD_SIZE="2")
    ranks = {p.name: json.loads(p.read_text())["ranks"] for p in tmp_path.rglob("*.json")}
    assert ranks == {"r.rank0.json": [0], "r.rank1.json": [1], "0.json": [0], "1.json": [1]}


def test_rows_that_say_nothing_new_are_folded(report):
    row = {**report["conversions"][0], "bytes_copied": 0, "file": "model.py"}
    view = {**row, "line": 40, "memory": "shared", "reason": "already contiguous"}
    rows = [{**view, "gradient": "flows"}, {**view, "gradient": "untracked"}]
    shown = text.render({**report, "conversions": rows})
    assert shown.count("already contiguous") == 1 and "1 row left out" in shown
    whole = text.render({**report, "conversions": rows}, every_row=True)
    assert whole.count("already contiguous") == 2


def test_a_whole_number_may_be_written_as_a_fraction(tmp_path, report):
    plain = json.dumps(report)
    fractions = json.dumps(json.loads(plain, parse_int=float))
    (tmp_path / "fractions.json").write_text(fractions)
    assert '"line": 5.0' in fractions
    assert json.dumps(load(tmp_path / "fractions.json")) == plain
    (tmp_path / "newer.json").write_text(fractions.replace('"format": 1.0', '"format": 2.0'))
    assert "is in format 2" in tool(tmp_path, "report", "newer.json").stderr


def places_in_json(node, path=()):
    """One of each kind: the items of a list are alike."""
    if isinstance(node, list | dict):
        for key in range(len(node))[:1] if isinstance(node, list) else node:
            yield *path, key
            yield from places_in_json(node[key], (*path, key))


@pytest.mark.parametrize("odd", [None, 0, -1, 2.5, 1e30, "", [], {}, "removed"], ids=repr)
def test_a_report_with_any_one_part_damaged_is_refused_or_shown(tmp_path, report, odd):
    texts = registry.texts()
    for *way, last in places_in_json(report):
        damaged = json.loads(json.dumps(report))
        holder = functools.reduce(operator.getitem, way, damaged)
        holder[last] = odd
        if odd == "removed":
            del holder[last]
        try:
            loaded = load(tmp_path / saved(tmp_path, damaged))
        except ValueError:
            continue
        merged = merge([loaded, loaded])
        merged["sources"] = excerpts.sources_for_display(merged, str(tmp_path))
        shown = text.render(merged), html.render(merged, texts), sarif.render(merged, texts)
        assert all(shown), (way, last)


def test_sarif_keeps_to_what_github_takes(report):
    (finding,) = report["findings"]
    old = load(RELEASED)["findings"]  # whose places have no ends
    in_a_cell = {**finding, "locations": [{**finding["locations"][0], "file": "a.ipynb[cell 2]"}]}
    every = [
        *({**finding, "rule": rule} for rule in registry.RULES),
        *old,
        {**in_a_cell, "primary": 0},
    ]
    regions = []

    def note(part):
        regions.extend([part["region"]] if "region" in part else [])
        return part

    log = json.loads(
        sarif.render({**report, "findings": every}, registry.texts()), object_hook=note
    )
    for rule in log["runs"][0]["tool"]["driver"]["rules"]:
        assert 0 < len(rule["shortDescription"]["text"]) <= len(rule["fullDescription"]["text"])
        assert len(rule["fullDescription"]["text"]) <= 1024
    assert len(regions) > len(every)
    for region in regions:
        assert (region["startLine"], region["startColumn"]) < (
            region["endLine"],
            region["endColumn"],
        )
