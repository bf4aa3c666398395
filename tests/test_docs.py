import re
import runpy

import pytest
from running import ROOT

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
