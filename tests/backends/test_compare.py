import array
import mmap
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import python

from tensorshare import compare, sharing
from tensorshare._model.overlap import overlaps_itself
from tensorshare._model.picture import runs

SIZE = 256


@st.composite
def placements(draw):
    """Any shape and strides, negative and zero too, that stay inside the block."""
    dtype = np.dtype(draw(st.sampled_from(["u1", "u2", "u4", "u8"])))
    shape = draw(st.lists(st.integers(0, 4), max_size=3))
    strides = [draw(st.integers(-12, 12)) for _ in shape]
    return {
        "shape": shape,
        "dtype": dtype,
        "offset": draw(st.integers(110, 135)),
        "strides": strides,
    }


def written_by(placement):
    block = np.zeros(SIZE, np.uint8)
    np.ndarray(buffer=block, **placement)[...] = np.iinfo(placement["dtype"]).max
    return set(np.flatnonzero(block))


@given(placements(), placements())
def test_shared_means_that_a_write_to_one_shows_in_the_other(first, second):
    block = np.zeros(SIZE, np.uint8)
    a, b = (np.ndarray(buffer=block, **placement) for placement in (first, second))
    verdict = compare(a, b).memory
    a[...] = np.iinfo(a.dtype).max
    assert verdict == ("shared" if b.any() else "disjoint")
    assert compare(a, b.copy()).memory == "copied"


@given(placements())
def test_self_overlap_and_the_picture_match_a_real_write(placement):
    view = np.ndarray(buffer=np.zeros(SIZE, np.uint8), **placement)
    layout, written = compare(view, view).source, written_by(placement)
    assert overlaps_itself(layout) == (len(written) < view.size * view.itemsize)
    covered, coarse = runs(layout, layout.allocation)
    drawn = {byte for start, length in covered for byte in range(start, start + length)}
    assert drawn >= written if coarse else drawn == written


@given(st.lists(placements(), min_size=2, max_size=6))
def test_sharing_names_exactly_the_views_that_touch(many):
    block = np.zeros(SIZE, np.uint8)
    (group,) = sharing(views=[np.ndarray(buffer=block, **placement) for placement in many])
    written = [written_by(placement) for placement in many]
    touching = {
        f"views[{i}]"
        for i, mine in enumerate(written)
        if any(mine & other for j, other in enumerate(written) if j != i)
    }
    assert set(group.overlapping) == touching
    assert group.bytes == SIZE


@given(*[st.tuples(st.integers(0, 30), st.integers(0, 30), st.integers(-4, 4).filter(bool))] * 2)
def test_slices_of_a_memoryview(first, second):
    whole = memoryview(bytearray(30))
    a, b = whole[slice(*first)], whole[slice(*second)]
    verdict = compare(a, b).memory
    a[:] = b"\1" * len(a)
    assert verdict == ("shared" if any(b) else "disjoint")


@pytest.mark.parametrize(
    "make", [bytes, bytearray, lambda b: array.array("B", b), lambda b: mmap.mmap(-1, len(b))]
)
def test_buffers(make):
    buffer = make(b"12345678")
    view = np.frombuffer(buffer, np.uint8)
    assert compare(buffer, view).memory == "shared"
    assert compare(buffer, view.copy()).memory == "copied"
    assert compare(buffer, view).source.writable == (make is not bytes)


def test_looking_locks_and_keeps_nothing():
    buffer, data = array.array("f", [1.0]), np.ones(4)
    found, alive = compare(buffer, data), weakref.ref(data)
    buffer.extend([0.0] * 1000)
    del data
    assert alive() is None
    assert found.result.shape == (4,)


def test_reasons_name_the_cause():
    grid = np.ones((3, 4))
    assert compare(grid, grid.astype("f4")).reason == "dtype changed from float64 to float32"
    assert compare(grid.T, grid.T.reshape(-1)).reason == "strides (1, 4) cannot be viewed flat"
    assert compare([[1.0]], np.ones((1, 1))).reason == "a list holds Python objects"
    assert compare(object(), grid).memory == "unknown"
    assert "strides" in str(compare(grid, grid.T))
    assert "<svg" in compare(grid, grid[1])._repr_html_()


def test_strides_too_intricate_to_decide_are_unknown():
    block = np.zeros(192_163_377, np.int8)
    strided = np.lib.stride_tricks.as_strided
    a = strided(block, (1049, 1049, 1049), (36674, 61119, 85569))
    b = strided(block[64023025:], (1049, 1049, 1), (12223, 12224, 1))
    assert compare(a, b).memory == "unknown"


def test_containers_that_hold_themselves_or_go_very_deep():
    data = np.ones(3)
    loop = [data]
    loop.append(loop)
    deep = [data[1:]]
    for _ in range(50_000):
        deep = [deep]
    assert compare(loop, deep).memory == "shared"
    assert compare(data, [(0, data[1:])]).memory == "shared"
    rows = [[1.0], [2.0]]
    assert compare(rows, list(rows)).memory == "shared"
    assert compare(rows, [row.copy() for row in rows]).memory == "copied"


def test_sharing_searches_objects_and_counts_what_they_keep_alive():
    @dataclass
    class Batch:
        head: np.ndarray

    class Holder:
        def __init__(self, data):
            self.tail = data[900:]

        @property
        def trap(self):
            raise AssertionError

    data = np.ones(1000)
    found = sharing(batch=Batch(data[:10]), holder=Holder(data), other=np.ones(5), text="a")
    (group,) = found
    assert (group.names, group.overlapping) == (("batch.head", "holder.tail"), ())
    assert (group.bytes, found.bytes) == (8000, 8040)
    assert "disjoint" in repr(found)


def test_no_framework_is_imported_until_the_program_does(tmp_path):
    code = """if True:
        import sys, tensorshare, tensorshare.testing, tensorshare._cli
        import tensorshare._api.pytest_plugin
        print(tensorshare.compare(b"ab", memoryview(b"cd")[::2]).memory)
        print(tensorshare.explain.__name__)
        print({"numpy", "torch", "jax", "pandas"} & set(sys.modules))"""
    assert python(tmp_path, "-c", code).stdout == "copied\nexplain\nset()\n"


def test_a_comparison_opens_with_what_will_happen():
    grid = np.zeros((2, 2))
    row = grid[0]
    assert str(compare(grid, row)).startswith(
        "Changing `grid` will change `row` where they overlap"
    )
    assert "Changing `row` will not change `row.copy()`" in repr(compare(row, row.copy()))
