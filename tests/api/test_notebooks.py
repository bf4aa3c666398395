import json

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from running import tool

SHARE = "import numpy as np\nraw = np.arange(4.0)\nscaled = np.asarray(raw).reshape(2, 2)"
WRITE = "\nscaled /= 3\ndoubled = scaled * 2\nfloat(raw.sum())"


def test_in_a_real_kernel(tmp_path):
    cells = [
        "%load_ext tensorshare\nimport tensorshare",
        f"%%explain\n{SHARE}",
        f"%%explain\n{WRITE}",
        "tensorshare.compare(raw, raw[::2])",
        "import numpy as np\n@tensorshare.explain\n"
        "def fold(x):\n    return np.reshape(x, (2, 2))\nfold(raw);",
        "%%explain\n1 / 0",
    ]
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells])
    NotebookClient(
        notebook, allow_errors=True, resources={"metadata": {"path": tmp_path}}
    ).execute()
    outputs = [cell.outputs for cell in notebook.cells]
    said = ["".join(output.get("text", "") for output in cell) for cell in outputs]
    assert "In[2]:4" in said[1]
    assert "error[write-through]" in said[2]
    assert "shared    In[2]:4" in said[2]
    assert "written   In[3]:3" in said[2]
    assert [o.data["text/plain"] for o in outputs[2] if "data" in o] == ["2.0"]
    assert "<svg" in outputs[3][0].data["text/html"]
    assert "<table" in outputs[3][0].data["text/html"]
    assert "np.reshape(x, (2, 2))" in said[4]
    assert [o.ename for cell in outputs for o in cell if "ename" in o] == ["ZeroDivisionError"]


def test_a_saved_notebook_is_reported_by_cell_and_line(tmp_path):
    cells = [
        new_markdown_cell("# Title"),
        new_code_cell(f"%env A=1\nimport asyncio\nawait asyncio.sleep(0)\n{SHARE}"),
        new_code_cell(WRITE),
        new_code_cell("1 / 0"),
        new_code_cell("print('not reached')"),
    ]
    text = nbformat.writes(new_notebook(cells=cells))
    (tmp_path / "my study.ipynb").write_text(text, encoding="utf-8-sig")
    run = tool(tmp_path, "explain", "--output", "report.json", "my study.ipynb")
    assert run.code == 1
    assert ": 2.0" in run.stdout
    assert "not reached" not in run.stdout
    assert '[cell 4]>", line 1' in run.stderr
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert [(place["file"], place["line"]) for place in finding["locations"]] == [
        ("my study.ipynb[cell 2]", 6),
        ("my study.ipynb[cell 3]", 2),
        ("my study.ipynb[cell 3]", 4),
    ]


def test_a_file_that_is_no_notebook(tmp_path):
    (tmp_path / "broken.ipynb").write_text('{"cells": [')
    run = tool(tmp_path, "explain", "broken.ipynb")
    assert (run.code, run.stderr.count("\n")) == (2, 1)
    assert "broken.ipynb is not a notebook" in run.stderr


def test_future_imports_hold_and_a_semicolon_hides(tmp_path):
    cells = [
        "from __future__ import annotations",
        "def f(x: Undefined): pass",
        "6 * 7;  # hidden",
        "5 * 5",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbformat.write(notebook, tmp_path / "later.ipynb")
    run = tool(tmp_path, "explain", "later.ipynb")
    assert run.code == 0, run.stderr
    assert "25" in run.stdout and "42" not in run.stdout


def test_the_tags_of_a_cell_are_followed(tmp_path):
    cells = [
        new_code_cell("print('skipped')", metadata={"tags": ["skip-execution"]}),
        new_code_cell("1 / 0", metadata={"tags": ["raises-exception"]}),
        new_code_cell("print('went on')"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "tagged.ipynb")
    run = tool(tmp_path, "explain", "tagged.ipynb")
    assert (run.code, run.stdout) == (0, "went on\n")
    assert "ZeroDivisionError" in run.stderr


def test_one_magic_observes_every_later_cell(tmp_path):
    cells = [
        "%load_ext tensorshare\n%explain on",
        "import asyncio, tensorshare, torch\nmodel = torch.nn.Linear(2, 1)",
        "await asyncio.sleep(0)\nbest = model.state_dict()\n6 * 7",
        "model(torch.ones(2)).backward()\ntorch.optim.SGD(model.parameters(), lr=1).step()",
        "model.load_state_dict(best)",
        "model.load_state_dict(best);",
        "1 / 0",
        "print(tensorshare.sharing(**locals()))",
        "%explain report",
        "%%explain --suspects\nimport numpy as np\na = np.ones(2); b = a[1:]; b += 1; a.sum();",
        "%explain off",
        "c = a; a += 1; (a - c).sum();",
    ]
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells])
    resources = {"metadata": {"path": tmp_path}}
    NotebookClient(notebook, allow_errors=True, resources=resources).execute()
    outputs = [cell.outputs for cell in notebook.cells]
    said = ["".join(output.get("text", "") for output in cell) for cell in outputs]
    assert [number for number, text in enumerate(said) if "error[" in text] == [4]
    assert "kept      In[3]:2  best = model.state_dict()" in said[4]
    assert [output.data["text/plain"] for output in outputs[2]] == ["42"]
    assert [o.ename for cell in outputs for o in cell if "ename" in o] == ["ZeroDivisionError"]
    assert said[7].count("model.weight") == 1 and "exit" not in said[7]
    assert "stale-snapshot" in outputs[8][0].data["text/html"]
    assert "suspect[" in said[9]
