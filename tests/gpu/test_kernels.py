"""What a kernel is said to write, against what changes when its source runs as plain Python."""

from types import SimpleNamespace

import numpy as np
import pytest

from tensorshare._backends.kernels import effects_of_launch
from tensorshare._fixes import edits
from tensorshare._model.source import Kind, Site, Source


class Pointer:
    def __init__(self, array, offset=0):
        self.array, self.offset = array, offset

    def __add__(self, offset):
        return Pointer(self.array, self.offset + offset)

    def __getitem__(self, index):
        return self.array[self.offset + index]

    def __setitem__(self, index, value):
        self.array[self.offset + index] = value

    def store(self, value):
        self[0] = value


tl = SimpleNamespace(
    program_id=lambda axis: 1,
    load=lambda pointer: pointer[0],
    store=lambda pointer, value: pointer.store(value),
    atomic_add=lambda pointer, value: pointer.store(pointer[0] + value),
    make_tensor_descriptor=lambda base: base,
)


def through_variables(a, b, c, flag):
    pointer = a + 1
    value = tl.load(pointer)
    pointer = b + tl.load(c) % 2
    tl.store(pointer, value + 9)


def by_a_helper(a, b, c, flag):
    through_variables(c, c=b, b=a, flag=flag)


def atomically_in_a_loop(a, b, c, flag):
    for i in range(2):
        tl.atomic_add(c + i, tl.load(a) + 1)


def by_a_descriptor(a, b, c, flag):
    described = tl.make_tensor_descriptor(base=b)
    described.store(tl.load(a) + 9)


def in_some_threads(a, b, c, flag):
    i = tl.program_id(0)
    if i < 2:
        a[i] += b[c[i] % 2] + 1


def under_an_option(a, b, c, flag):
    if flag:
        a[0] = b[0] = 9
        target = a
    else:
        b[0] = 8
        target = c
    if flag:
        target[1] = 9


def not_at_all(a, b, c, flag):
    value = a[0]
    value += b[0]


def launcher(function):
    """As numba's `kernel[blocks, threads]` is made."""
    made = type("Launch", (), {"__module__": "numba.cuda.dispatcher"})
    launch, launch.dispatcher = made(), made()
    launch.dispatcher.py_func = function
    return launch


@pytest.mark.parametrize(
    "kernel",
    [
        through_variables,
        by_a_helper,
        atomically_in_a_loop,
        by_a_descriptor,
        in_some_threads,
        under_an_option,
        not_at_all,
    ],
)
def test_a_kernel_is_said_to_write_what_it_changes_under_any_option(kernel):
    changed = {0, 1, 2}
    for flag in (False, True):
        arrays = np.tile(np.arange(4), (3, 1))
        kernel(*map(Pointer, arrays), flag)
        changed &= set(np.flatnonzero((arrays != np.arange(4)).any(axis=1)).tolist())
    effects = effects_of_launch(launcher(kernel))
    assert {*effects.written, *effects.outputs} == changed | {"abc"[n] for n in changed}


def test_an_argument_that_is_only_filled_is_an_output():
    assert effects_of_launch(launcher(through_variables))[:2] == ((), (1, "b"))
    assert effects_of_launch(launcher(in_some_threads))[:2] == ((0, "a"), ())


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ("y[i] = x[i];", (1,)),
        ("if (x[i] == 0 || x[i] <= 1) y[index[i]] *= 2;", (1,)),
        ("atomicAdd(&x[0], y[i]); index[0]++;", (0, 2)),
        ("*y = n * x[0];", (1,)),
        ("float own[2]; own[0] = x[0]; /* y[0] = 1; */", ()),
    ],
)
def test_a_kernel_in_c_writes_what_it_stores_to(body, written):
    raw = type("RawKernel", (), {"__module__": "cupy._core.raw"})()
    raw.name = "own"
    raw.code = f"""
        __global__ void own(float* x, float* __restrict__ y, int *index, int n) {{ {{ {body} }} }}
        __global__ void other(float* x) {{ x[0] = 1; }}
    """
    assert effects_of_launch(raw).written == written


def test_no_fix_deep_copies_an_array_of_a_library_that_is_not_known():
    """numba's arrays on a GPU raise."""
    span = 1, 0, 1, 1
    site = Site(Source("program.py", "x", "program.py"), span, span, "<module>", Kind.NAME)
    assert edits.copy_at(site, "foreign").edits == ()
    assert edits.copy_at(site, "cupy").text == "x.copy()"
