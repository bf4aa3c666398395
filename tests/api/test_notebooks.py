import json
import re

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from running import tool, tool_quickly, with_edits, write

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
    assert "warning[write-through]" in said[2]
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


def executed(folder, cells):
    """Each cell's outputs in a real kernel: printed text, a displayed value or an error's name."""
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, allow_errors=True, resources={"metadata": {"path": folder}}).execute()
    return [
        [one.get("text") or one.get("ename") or one.data["text/plain"] for one in cell.outputs]
        for cell in notebook.cells
    ]


def explained(folder, cells, tool=tool):
    nbformat.write(new_notebook(cells=list(map(new_code_cell, cells))), folder / "n.ipynb")
    run = tool(folder, "explain", "--output", "report.json", "n.ipynb")
    run.report = json.loads((folder / "report.json").read_text())
    return run


def test_a_cell_displays_what_it_would_without_the_tool(tmp_path):
    samples = [
        "1\n2",
        "3\nx = 4",
        "x += 1",
        "for n in 'ab':\n    n\n    def f(): 0",
        "6;\n7",
        "8;",
        "%%time\n9\n10",
        "%%time\n11;",
        "%%time\n1 / 0",
    ]
    modes = ["all", "last", "last_expr", "none", "last_expr_or_assign"]
    cells = []
    for mode in modes:
        cells += [f"get_ipython().ast_node_interactivity = {mode!r}", *samples]
    outputs = executed(tmp_path, [*cells, "%load_ext tensorshare\n%explain on", *cells])
    shown = [["time" if "time: " in one else one for one in cell] for cell in outputs]
    shown = [[one for one in cell if "CPU times" not in one] for cell in shown]
    assert shown[len(cells) + 1 :] == shown[: len(cells)]
    assert shown[1:5] == [["1", "2"], ["3"], [], ["'a'", "'b'"]]


def test_timed_cells_are_observed_and_other_magics_are_named(tmp_path):
    cells = [f"%%time\n{SHARE}", f"%%time\n{WRITE}", "%timeit -n1 -r1 raw.sum()"]
    said = list(map("".join, executed(tmp_path, ["%load_ext tensorshare\n%explain on", *cells])))
    assert "Wall time" in said[2] and "shared    In[2]:4" in said[2]
    assert "written   In[3]:3" in said[2]
    assert "could not see the statements that %timeit ran in In[4]" in said[3]
    run = explained(tmp_path, cells)
    (finding,) = run.report["findings"]
    assert [place["line"] for place in finding["locations"]] == [4, 3, 5]
    assert run.stdout.index("Wall time") < run.stdout.index("Out[2]: 2.0")
    assert len(run.report["notices"]) == 1


def test_a_saved_notebook_numbers_its_results_as_jupyter_does(tmp_path):
    run = explained(tmp_path, ["6 * 7", "", "x = 1", "Out[1] + _1 + len(In[2])"])
    assert re.findall(r"Out.*", run.stdout) == ["Out[1]: 42", "Out[3]: 89"]


def test_asking_the_tool_about_an_array_is_no_read_of_it(tmp_path):
    cells = [
        "%load_ext tensorshare\n%explain on",
        "import numpy as np, tensorshare, tensorshare.testing",
        "a = np.zeros(3)\nt = np.asarray(a)\nt += 1",
        "tensorshare.compare(a, t)",
        "tensorshare.sharing(a=a, t=t)",
        "tensorshare.testing.assert_shared(a, t)",
        "np.allclose(a, t)",
    ]
    said = map("".join, executed(tmp_path, cells))
    assert [number for number, text in enumerate(said) if "error[" in text] == [6]


def test_the_fix_for_a_displayed_expression_is_that_of_any_other(tmp_path):
    cells = ["import torch\nx = torch.ones(2, requires_grad=True)", "x.numpy()"]
    (finding,) = explained(tmp_path, cells, tool_quickly).report["findings"]
    assert finding["fix"] == with_edits(cells[1], finding["edits"]) == "x.detach().numpy()"


@pytest.mark.parametrize("mode", ["2", "2 --full"])
def test_a_module_stays_observed_through_autoreload(mode, tmp_path):
    module = """
        import functools
        calls = []
        def logged(function):
            @functools.wraps(function)
            def wrapper(x):
                return function(x)
            return wrapper
        def plain(x):
            return x * 2
        @logged
        def decorated(x):
            return x * 2
        class Tools:
            @staticmethod
            def method(x):
                return x * 2
    """
    if mode != "2" and not pytest.importorskip("IPython").version_info >= (9,):
        pytest.skip("only IPython 9 has two ways to reload")
    write(tmp_path, module, "tools.py")
    edit = (
        "import os, pathlib, re\npath = pathlib.Path('tools.py')\n"
        "path.write_text(re.sub(r'( +)return x', r'\\1x -= 1\\n\\g<0>', path.read_text()))\n"
        "os.utime(path, (2e9, 2e9))"
    )
    names = "plain", "decorated", "Tools.method"
    uses = [f"raw = np.ones(2)\ntools.{name}(raw)\nprint(raw.sum())" for name in names]
    cells = [
        f"%load_ext autoreload\n%autoreload {mode}\n%load_ext tensorshare\n%explain on",
        "import numpy as np, tools\ntools.calls.append(tools.plain(1))",
        edit,
        *uses,
        "tools.calls",
    ]
    said = list(map("".join, executed(tmp_path, cells)))
    written = [re.findall(r"written +tools.py:(\d+) +x -= 1", text) for text in said[3:6]]
    assert written == [["9"], ["13"], ["18"]]
    is_patched = mode == "2" and pytest.importorskip("IPython").version_info >= (9,)
    assert said[6] == ("[2]" if is_patched else "[]")


def test_a_suspect_is_shown_once_under_its_cell(tmp_path):
    cells = [
        "%load_ext tensorshare\n%explain on",
        "import numpy as np\ngains = ended = np.zeros(3)",
        "gains[0] = 1",
        "total = ended.sum()",
        "total = ended.sum()",
    ]
    *before, (shown,), again = executed(tmp_path, cells)
    assert "In[3]:1 also changed `ended`" in shown and "tensorshare whatif" in shown
    assert not any(before) and not again
