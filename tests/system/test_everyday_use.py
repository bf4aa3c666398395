"""What a user does, with nothing that only one system has. It also runs on Windows, under Wine."""

import json
import re

import pytest
from running import ROOT, explain, python, tool, write

CHECKPOINT = """
    import torch
    def test_restoring():
        model = torch.nn.Linear(2, 1)
        before = model.bias.item()
        best = model.state_dict()
        model.bias.data.add_(1)
        model.load_state_dict(best)
        assert model.bias.item() == before
    if __name__ == "__main__":
        test_restoring()
"""
SAMPLE = [
    "write-through/one_element_of_many",
    "lost-write/missing_underscore",
    "grad-cut/two_optimizers",
    "device-dependent/edited_on_the_host",
]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Zoë's project"


@pytest.mark.parametrize("name", SAMPLE)
def test_a_sample_of_the_rules(name, folder):
    text = (ROOT / f"tests/programs/{name}.py").read_text()
    head, bug, _ = re.split(r"^# --- .* ---\n", text, flags=re.M)
    assert explain(folder, head + bug).rules == [name.partition("/")[0]]


def test_pytest_finds_it_and_fix_mends_it(folder):
    write(folder, CHECKPOINT, "deep/test_it.py")
    assert python(folder, "-m", "pytest", "--tensorshare-output=r.json").code == 1
    (finding,) = json.loads((folder / "r.json").read_text())["findings"]
    assert finding["locations"][0]["file"] == "deep/test_it.py"
    with open(folder / "deep/test_it.py"):  # as in an editor
        assert tool(folder, "fix", "--unsafe", "r.json").code == 0
    assert python(folder, "deep/test_it.py").code == 0


def test_a_spawned_worker_is_observed(folder):
    text = """
        import numpy as np, torch
        class Rows(torch.utils.data.Dataset):
            def __len__(self): return 4
            def __getitem__(self, i): return torch.from_numpy(np.ones(2)).float()
        if __name__ == "__main__":
            options = {"num_workers": 1, "multiprocessing_context": "spawn"}
            print(len(list(torch.utils.data.DataLoader(Rows(), **options))))
    """
    run = explain(folder, text)
    assert run.stdout == "4\n"
    assert [row["count"] for row in run.rows("torch.from_numpy(np.ones(2))")] == [4]


def test_a_stream_that_is_not_utf_8(folder):
    write(folder, f"import numpy as np\n{'a' * 80} = np.ones(2)\n{'a' * 80}[::-1].astype(int)\n")
    said = tool(folder, "explain", "program.py", PYTHONIOENCODING="ascii").stderr
    assert "float64 to int" in said and "\\u" not in said


def test_the_tutorial(folder):
    for name in ("filters.py", "test_filters.py"):
        write(folder, (ROOT / "examples/signals" / name).read_text(), name)
    assert tool(folder, "bisect", "--output", "proof.json", "-m", "pytest", "-q").code == 0
    assert "proven" in tool(folder, "report", "proof.json").stdout
    assert tool(folder, "fix", "proof.json").code == 0
    assert python(folder, "-m", "pytest", "-q").code == 0
