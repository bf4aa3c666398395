"""Programs that once died of being looked at, and other tools' import hooks."""

import pytest
import torch
from running import explain, explain_quickly, unchanged, write

GONE = {
    "torch.from_file": """
        import os, torch
        with open("data", "wb") as file: file.write(bytes(1 << 20))
        t = torch.from_file("data", shared=True, size=1 << 18)
        kept = [t[:]]
        os.truncate("data", 0)
        print(t[5:].shape, len(kept[0]))
    """,
    "arrow": """
        import os, pyarrow as pa
        with open("data", "wb") as file: file.write(bytes(1 << 20))
        buffer = pa.memory_map("data").read_buffer()
        column = pa.Array.from_buffers(pa.float32(), 1 << 18, [None, buffer])
        kept = [column]
        os.truncate("data", 0)
        print(len(kept[0].slice(9)))
    """,
    "shared memory": """
        from multiprocessing import shared_memory
        import numpy as np, torch
        block = shared_memory.SharedMemory(create=True, size=1 << 20)
        t = torch.from_numpy(np.ndarray(1 << 18, np.float32, buffer=block.buf))
        kept = [t]
        block.unlink(), block.close()
        print(kept[0].numel())
    """,
    "packed elements": """
        import jax.numpy as jnp
        w = jnp.ones(1 << 26, jnp.int4).block_until_ready()
        kept = [w]
        print(kept[0].shape)
    """,
}
HOOKS = {
    "beartype": "from beartype.claw import beartype_package as hook; hook('checked')",
    "typeguard": "from typeguard import install_import_hook as hook; hook('checked')",
    "jaxtyping": "import jaxtyping; jaxtyping.install_import_hook('checked', 'beartype.beartype')",
}


@pytest.mark.parametrize("name", GONE)
def test_memory_that_is_not_all_there(tmp_path, name):
    run = unchanged(tmp_path, GONE[name], "--exhaustive")
    assert run.code == 0, run.stderr


@pytest.mark.parametrize("options", [(), ("--exhaustive",)])
def test_a_very_deep_graph_can_still_be_freed(tmp_path, options):
    program = """
        import torch
        def run():
            w = torch.ones(2, requires_grad=True)
            h = w * 1
            for _ in range(30_000):
                h = (h * w).view(2)
            h.sum().backward()
            return w.grad[0].item()
        print(run())
    """
    run = explain_quickly(tmp_path, program, *options)
    assert (run.code, run.stdout) == (0, "30001.0\n")
    assert "the rules on gradients did not run" in run.report["notices"][0]


@pytest.mark.parametrize("tool", HOOKS)
def test_another_import_hook_takes_effect_and_its_module_is_observed(tmp_path, tool):
    pytest.importorskip(tool)
    write(tmp_path, "", "checked/__init__.py")
    library = """
        import numpy as np
        def tail(x: np.ndarray, start: int) -> np.ndarray:
            return x[start:]
    """
    write(tmp_path, library, "checked/library.py")
    program = f"""
        {HOOKS[tool]}
        import numpy as np
        from checked.library import tail
        print(tail(np.ones(3), 1))
        try: tail([1], 0)
        except Exception as error: print("refused")
    """
    for _ in range(2):  # the second time, the hook has its own cached code
        run = unchanged(tmp_path, program)
        assert (run.stdout, run.report["notices"]) == ("[1. 1.]\nrefused\n", [])
        assert [row["memory"] for row in run.rows("x[start:]")] == ["shared"]


def test_an_imported_function_compiles_before_its_first_call(tmp_path):
    write(
        tmp_path,
        "def tail(x, by=1):\n    return x[1:] * by\ndef outer(x):\n    return tail(x)",
        "library.py",
    )
    program = """
        import numba, numpy as np, torch, library
        print(numba.njit(library.tail)(np.ones(3), 2))
        print(torch.compile(library.outer, backend="eager", fullgraph=True)(torch.ones(3)))
    """
    run = unchanged(tmp_path, program)
    assert run.code == 0, run.stderr


def test_what_a_version_cannot_do_the_report_says(tmp_path):
    program = """
        import torch
        from torch.utils.checkpoint import checkpoint
        w = torch.ones(2, requires_grad=True)
        optimizer = torch.optim.SGD([w], lr=1)
        checkpoint(torch.exp, w, use_reentrant=False).sum().backward()
    """
    notices = explain(tmp_path, program).report["notices"]
    hides_saved_tensors = not hasattr(torch._C._autograd.SavedTensor, "data")
    assert ["did not run" in notice for notice in notices] == [True] * hides_saved_tensors
