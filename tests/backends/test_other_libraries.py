import jax
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
import torch
from PIL import Image
from running import explain_quickly

from tensorshare import compare
from tensorshare.testing import assert_not_mutated


def aligned(offset):
    block = np.zeros(64, np.float32)
    start = (-block.ctypes.data % 64 + offset) // 4
    return block[start : start + 16]


@pytest.mark.parametrize("offset", [0, 16])
@pytest.mark.parametrize(
    "convert",
    [
        jax.device_put,
        jax.numpy.array,
        tf.constant,
        pa.array,
        lambda a: pa.table({"a": a})["a"].slice(2),
        pd.Series,
        lambda a: pd.Series(a, copy=False),
        lambda a: pd.DataFrame({"a": a, "b": np.zeros(16, int)}, copy=False),
        lambda a: Image.fromarray(a.reshape(4, 4)),
    ],
)
def test_shared_means_that_a_write_shows(convert, offset):
    source = aligned(offset)
    result = jax.block_until_ready(convert(source))
    verdict = compare(source, result).memory
    source[:] = 1
    assert verdict == ("shared" if np.asarray(result).any() else "copied")


def test_pandas_is_judged_by_column_and_keeps_its_copy_on_write():
    table = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0], "c": [5, 6]})
    column = table["a"]
    assert (compare(table, column).memory, compare(column, table["b"]).memory) == (
        "shared",
        "disjoint",
    )
    column.iloc[0] = 9
    assert compare(table, column).memory == "copied"


@pytest.mark.skipif(not pd.__version__.startswith("2."), reason="pandas 3 has no such option")
@pytest.mark.parametrize("is_on", [False, True])
def test_copy_on_write_is_named_only_when_it_is_on(is_on):
    with pd.option_context("mode.copy_on_write", is_on):
        table = pd.DataFrame({"a": [1.0, 2.0]})
        view = table[:]
        said = "copy-on-write" in compare(table, view).reason
        table.iloc[0, 0] = 9
        assert said == (view.iloc[0, 0] == 1) == is_on


def test_a_variable_updates_in_place_unless_an_earlier_value_lives():
    variable = tf.Variable(tf.ones(4) * 1)
    before = compare(variable, variable).source.address
    variable.assign_add(tf.ones(4))
    assert compare(variable, variable).source.address == before
    value = tf.convert_to_tensor(variable)
    assert compare(variable, value).memory == "shared"
    with pytest.raises(AssertionError), assert_not_mutated(variable):
        variable.assign_add(tf.ones(4))
    assert (compare(variable, value).memory, value[0]) == ("copied", 2)


def test_gradients_under_a_tape():
    variable = tf.Variable([1.0])
    assert compare(variable, tf.identity(variable)).gradient == "untracked"
    with tf.GradientTape(persistent=True) as tape:
        kept, stopped = tf.identity(variable), tf.stop_gradient(variable)
        verdicts = compare(variable, kept).gradient, compare(variable, stopped).gradient
    assert tape.gradient(kept, variable) is not None
    assert tape.gradient(stopped, variable) is None
    assert verdicts == ("unknown", "cut")


def test_any_library_through_dlpack_or_the_array_interface():
    source = torch.ones(6)

    class ByCapsule:
        __dlpack__, __dlpack_device__ = source[3:].__dlpack__, source.__dlpack_device__

    class ByInterface:
        __array_interface__ = source.numpy()[::2].__array_interface__

    assert compare(source, ByCapsule()).memory == compare(source, ByInterface()).memory == "shared"
    assert compare(source[1::2], ByInterface()).memory == "disjoint"


@pytest.mark.parametrize(
    ("library", "convert"),
    [
        ("pyarrow as pa", "pa.array(a)"),
        ("tensorflow as tf", "tf.experimental.dlpack.from_dlpack(a.__dlpack__())"),
    ],
)
def test_an_immutable_array_that_changes_is_a_finding(tmp_path, library, convert):
    program = f"""
        import numpy as np, torch, {library}
        a = torch.ones(4).numpy()
        kept = {convert}
        a[:] = 2
        print(np.asarray(kept).sum())
    """
    run = explain_quickly(tmp_path, program)
    assert (run.stdout, run.rules) == ("8.0\n", ["stale-snapshot"])


def test_the_one_shard_that_shares_is_found_late_in_a_list(tmp_path):
    program = """
        import jax, numpy as np
        block = np.zeros(1000, np.float32)
        start = -block.ctypes.data % 64 // 4 + 1
        offsets = [0, 16, 32, 48, 64, 80, 96, 127]  # JAX shares only the last, which is aligned
        rows = [block[start + offset : start + offset + 16] for offset in offsets]
        shards = jax.block_until_ready([jax.device_put(row) for row in rows])
        def totals():
            return [float(shard.sum()) for shard in shards]
        before = totals()
        block += 1
        print(totals() != before)
    """
    run = explain_quickly(tmp_path, program)
    assert bool(run.alarms) == (run.stdout == "True\n")
