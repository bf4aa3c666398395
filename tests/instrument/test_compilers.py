"""Compilers, transforms and workers behave as under plain Python."""

import pytest
from running import python, unchanged, write

NET = """
    import torch
    def tail(x):
        return x.reshape(-1)[1:]
    class Net(torch.nn.Module):
        def forward(self, x):
            y = tail(x).clone()
            y[0] = 5.0
            return sum([part.relu().sum() for part in y.split(2)])
    x = torch.ones(2, 2)
"""


def notices(run):
    return "\n".join(run.report["notices"])


def test_compile_export_fx_and_torchscript(tmp_path):
    program = """
    from torch._dynamo.testing import CompileCounter
    for fullgraph in (True, False):
        torch._dynamo.reset()
        counter = CompileCounter()
        compiled = torch.compile(Net(), backend=counter, fullgraph=fullgraph)
        print([(compiled(x), Net()(x)) for _ in range(20)][-1])
        print(counter.frame_count, counter.op_count)
    def broken(x):
        for _ in range(2):
            x = tail(x) + 1
            print("break")
        return x
    counter = CompileCounter()
    print(torch.compile(broken, backend=counter)(x), counter.frame_count, counter.op_count)
    for strict in (True, False):
        print(torch.export.export(Net(), (x,), strict=strict).module()(x))
    print(torch.fx.symbolic_trace(tail).code)
    print(torch.jit.script(tail)(x), torch.jit.trace(Net(), x)(x))
    print(torch.func.vmap(torch.func.grad(Net()))(torch.ones(3, 2, 2)))
    """
    run = unchanged(tmp_path, NET + program)
    assert (run.code, run.alarms) == (0, []), run.stderr
    for reader in ("torch.compile", "torch.fx", "TorchScript"):
        assert f"could not see into `tail` (program.py:2) where {reader} ran it" in notices(run)
    assert "not supported" not in notices(run)


def test_a_decorated_function_still_compiles_whole(tmp_path):
    program = """
    import tensorshare
    print(torch.compile(tensorshare.explain(tail), backend="eager", fullgraph=True)(x))
    """
    write(tmp_path, NET + program)
    assert python(tmp_path, "program.py").stdout == "tensor([1., 1., 1.])\n"


def test_a_shim_that_no_longer_fits_leaves_a_notice():
    from tensorshare._instrument import shims

    said = []
    shims.attempt("numba", said.append, shims.numba.give_originals, object(), None)
    assert "this version of numba is not supported" in said[0]


def test_numba(tmp_path):
    program = """
        import numba, numpy as np
        @numba.njit
        def total(a):
            def double(v): return v * 2
            return sum([double(v) for v in a[1:]])
        @numba.vectorize
        def square(v): return v * v
        print(total(np.arange(4.0)), square(np.arange(3)), total.py_func(np.ones(2)))
    """
    run = unchanged(tmp_path, program)
    assert run.code == 0
    assert "`total` (program.py:2) where numba ran it" in notices(run)


def test_jax(tmp_path):
    program = """
        import jax, jax.numpy as jnp
        @jax.jit
        def total(x):
            print("traced")
            return x.reshape(-1).at[0].set(2.0).sum()
        with jax.checking_leaks():
            print([total(jnp.ones((2, 2))) for _ in range(3)], jax.grad(total)(jnp.ones((2, 2))))
    """
    run = unchanged(tmp_path, program)
    assert (run.code, run.alarms) == (0, [])
    assert "`total` (program.py) where JAX ran it" in notices(run)


def test_tensorflow(tmp_path):
    program = """
        import tensorflow as tf
        v = tf.Variable([1.0, 2.0])
        @tf.function
        def step(x):
            print("traced")
            if tf.reduce_sum(x) > 0:
                v.assign_add(tf.reshape(x, [-1]))
            return v * 1
        print([step(tf.ones((1, 2))).numpy() for _ in range(3)])
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.identity(v) * tf.stop_gradient(v))
        print(tape.gradient(loss, v))
    """
    run = unchanged(tmp_path, program)
    assert (run.code, run.alarms) == (0, [])
    assert "where tf.function ran it" in notices(run)
    assert run.rows("tf.identity(v)")[0]["gradient"] == "flows"
    assert run.rows("tf.stop_gradient(v)")[0]["gradient"] == "cut"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_data_loader_workers(tmp_path, method):
    program = f"""
        import numpy as np, torch
        class Rows(torch.utils.data.Dataset):
            data = np.arange(400.0).reshape(100, 4)
            def __len__(self): return 100
            def __getitem__(self, i): return torch.from_numpy(self.data[i]).float()
        if __name__ == "__main__":
            loader = torch.utils.data.DataLoader(
                Rows(), 10, num_workers=2, multiprocessing_context={method!r},
                persistent_workers=True
            )
            print([sum(batch.sum() for batch in loader) for _ in range(2)])
    """
    run = unchanged(tmp_path, program)
    assert [row["count"] for row in run.rows("torch.from_numpy(self.data[i])")] == [200]
    assert run.report["notices"] == []


def test_joblib_workers(tmp_path):
    program = """
        import joblib, numpy as np
        def total(a): return a[1:].sum()
        print(joblib.Parallel(n_jobs=2)(joblib.delayed(total)(np.ones(3)) for _ in range(6)))
    """
    run = unchanged(tmp_path, program)
    assert [row["count"] for row in run.rows("a[1:]")] == [6]
    assert run.report["notices"] == []


def test_checks_that_count_references(tmp_path):
    program = """
        import warnings, pandas as pd, torch
        table = pd.DataFrame({"a": [1, 2]})
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            table["a"][0] = 5
        print([(w.category.__name__, w.lineno) for w in caught])
        a, b = torch.ones(2), torch.zeros(3)
        a[1:].sum(), b.detach()
        torch.utils.swap_tensors(a, b)
        print(a.resize_(100).shape)
    """
    assert "ChainedAssignmentError" in unchanged(tmp_path, program).stdout
