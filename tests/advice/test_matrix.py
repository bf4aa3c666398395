import json

import jax
import numpy as np
import pytest
import tensorflow as tf
import torch
from running import tool

from tensorshare._advice import matrix
from tensorshare._advice.catalogue import APIS, SOURCES
from tensorshare._advice.running import function

pytestmark = pytest.mark.filterwarnings("ignore")


def window(obj):
    """The object's own memory, by each library's own word for it."""
    if torch.is_tensor(obj):
        return obj.detach().numpy()
    if isinstance(obj, tf.Variable):
        return np.asarray(memoryview(obj.value()))
    if isinstance(obj, tf.Tensor):
        return np.asarray(memoryview(obj))
    if isinstance(obj, bytes) or type(obj).__name__ in ("Buffer", "Tensor"):
        return np.asarray(memoryview(obj))
    return np.asarray(jax.block_until_ready(obj))


def overwrite(obj):
    """Past every read-only flag."""
    if isinstance(obj, list):
        obj[0][0] = -1.0
        return
    kept = window(obj)
    interface = {**kept.__array_interface__, "data": (kept.ctypes.data, False)}
    np.asarray(type("Raw", (), {"__array_interface__": interface}))[...] = 77


def content(obj):
    if hasattr(obj, "to_pylist"):
        return obj.to_pylist()
    if isinstance(obj, jax.Array):
        return np.from_dlpack(obj).tobytes()  # it caches what it hands to NumPy otherwise
    return repr(obj) if isinstance(obj, list) else window(obj).tobytes()


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.code)
def test_every_cell_against_a_real_write_and_a_real_backward(api, monkeypatch):
    for kind in SOURCES:
        # Whether some libraries share hangs on alignment, so the cell's own objects are used.
        seen = []

        def compare(source, result, seen=seen, original=matrix.compare):
            seen += source, result
            return original(source, result)

        with monkeypatch.context() as patch:
            patch.setattr(matrix, "compare", compare)
            cell = matrix.measure(api, kind)
        if cell.error is not None:
            if not cell.error.startswith("not run"):
                with pytest.raises(Exception) as raised:
                    function(api.code)(function(kind.code)())
                assert cell.error.startswith(raised.type.__name__)
            continue
        source, result = seen
        if kind.name in ("leaf", "nonleaf"):
            reached = getattr(result, "requires_grad", False) and torch.autograd.grad(
                result.sum(), source, allow_unused=True
            ) != (None,)
            assert cell.gradient == ("flows" if reached else "cut"), kind.name
        else:
            assert cell.gradient == "untracked" or cell.changed_source, kind.name
        assert (cell.memory == "aliased") == (source is result), kind.name
        if cell.memory == "unknown":
            assert result.dtype == tf.string
        elif source is not result:
            before = content(result)
            overwrite(source)
            assert (cell.memory == "shared") == (content(result) != before), kind.name


def test_the_default_view_fits_a_terminal(tmp_path):
    run = tool(tmp_path, "matrix")
    assert run.code == 0
    assert max(map(len, run.stdout.split("\n"))) <= 100
    assert all(code in run.stdout for code in ("torch.asarray(x) *", "tf.Variable(x)", "=-!"))


def test_filters_timings_and_formats(tmp_path):
    chosen = "matrix", "--api", "as_tensor", "--source", "numpy", "--source", "reversed", "--time"
    shared, raised = json.loads(tool(tmp_path, *chosen, "--format", "json").stdout)["cells"]
    assert (shared["memory"], shared["dtype"], shared["writable"]) == ("shared", "float32", True)
    assert shared["seconds"] > 0
    assert "negative" in raised["error"]
    assert "| numpy " in tool(tmp_path, *chosen, "--format", "markdown").stdout


def test_a_missing_library_drops_its_rows_with_one_line(monkeypatch):
    monkeypatch.setitem(matrix.OPTIONAL, "jax", ("absent_module", "jax"))
    found = matrix.survey(["jax"], [])
    assert found.cells == []
    assert found.notes == ["jax is not installed, so it is left out: pip install jax"]
