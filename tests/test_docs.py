import re
import runpy

import pytest
from running import ROOT, explain_quickly

from tensorshare._model.version import VERSION
from tensorshare._rules.registry import RULES, load, summary

DOCS = runpy.run_path(ROOT / "scripts/refresh_docs.py")
SHOWN = {
    block[3]: block[4]
    for page in DOCS["PAGES"]
    for block in DOCS["BLOCK"].finditer(page.read_text())
    if block[2] == "run"
}


def steady(text):
    """Less the versions of whatever is installed."""
    return re.sub(r"; tensorshare \d.*?(?=\ntensorshare: )", "", text, flags=re.S)


@pytest.mark.parametrize("command", SHOWN)
def test_the_output_shown_is_what_the_command_prints(command):
    assert steady(DOCS["output_of"](command)) == steady(SHOWN[command])


def test_the_rules_page_lists_every_rule_in_its_own_words():
    page = (ROOT / "docs/rules.md").read_text()
    for name in RULES:
        assert f"{name}.md) | {load(name).severity} | {summary(name)} |" in page


def test_links_lead_somewhere():
    for page in DOCS["PAGES"]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_readmes_first_example_prints_what_is_shown_when_it_is_pasted_into_a_script(tmp_path):
    readme = (ROOT / "README.md").read_text()
    code, shown = re.search(r"```python\n(.*?)```.*?```\n(.*?)```", readme, re.S).groups()
    assert explain_quickly(tmp_path, code).stdout == shown


def test_the_changelogs_headings_are_versions_and_the_latest_is_the_packages():
    headings = re.findall(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())
    numbers = [tuple(map(int, heading.split("."))) for heading in headings]
    assert numbers == sorted(set(numbers), reverse=True)
    assert headings[0] == VERSION
