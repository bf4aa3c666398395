import json

import pytest
from running import ROOT, halves
from traces import recorded, replayed

from tensorshare._rules import registry

FATAL = ("dangling-buffer", "readonly-write")  # their programs could take this process with them
ON_A_CPU = [rule for rule in registry.RULES if (ROOT / "tests/programs" / rule).exists()]
RULES = [rule for rule in ON_A_CPU if rule not in FATAL and not registry.load(rule).measures]


@pytest.mark.parametrize("half", [0, 1], ids=["bug", "twin"])
@pytest.mark.parametrize("rule", RULES)
def test_a_saved_trace_gives_the_findings_of_its_run(rule, half, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs = (ROOT / "tests/programs" / rule).glob("*.py")
    shortest = min(programs, key=lambda path: (len(path.read_text()), path.name))
    trace, findings = recorded(halves(shortest)[half])
    assert bool(findings) == (half == 0)
    assert replayed(json.loads(json.dumps(trace))) == findings
