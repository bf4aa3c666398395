"""What `setup.py` makes of the source, and where wheels are built."""

import ast
import json
import runpy
import shutil

import pytest
from running import ROOT, python, write

from tensorshare._capture import IS_NATIVE, IS_STALE

SETUP = runpy.run_path(str(ROOT / "setup.py"))


def test_the_c_types_come_from_the_annotations():
    text = """
LIMIT = 8
class Record:
    kind: int
    parent: Record | None = None
    size: int | None = None
    is_new = False
    def depth(self, most: int = 0) -> int:
        is_top = self.parent is None
        step: Record | None = self
    @property
    def name(self) -> str: ...
"""
    lines = [line.strip() for line in SETUP["Declarations"](ast.parse(text).body).lines[1:]]
    assert lines == [
        "cdef class Record",
        "cdef Py_ssize_t LIMIT",
        "@cython.final",
        "cdef class Record:",
        "cdef public Py_ssize_t kind",
        "cdef public Record parent",
        "cdef public object size",
        "cdef public bint is_new",
        "@cython.locals(is_top=bint, step=Record)",
        "cpdef Py_ssize_t depth(self, Py_ssize_t most=*) except? -1",
    ]


def test_a_default_that_c_would_lose_is_refused():
    with pytest.raises(ValueError, match="count = 1"):
        SETUP["is_a_field"](ast.parse("count = 1").body[0])


def test_the_compiled_core_that_the_tests_use_is_current():
    assert not IS_STALE, "run scripts/setup"


@pytest.mark.skipif(not IS_NATIVE, reason="the core was not compiled")
@pytest.mark.parametrize("changed", ["probe.py", "peeking.h", "../_model/naming.py"])
def test_a_core_from_other_source_is_not_used_and_the_report_says_so(changed, tmp_path):
    shutil.copytree(ROOT / "tensorshare", tmp_path / "tensorshare")
    with open(tmp_path / "tensorshare/_capture" / changed, "a") as file:
        file.write("# later\n")
    write(tmp_path, "import numpy\nnumpy.ones(2)[1:]")
    python(tmp_path, "-m", "tensorshare", "explain", "--output", "r.json", "program.py")
    report = json.loads((tmp_path / "r.json").read_text())
    is_stale = "naming" not in changed
    assert ("not compiled" in report["versions"]["tensorshare"]) == is_stale
    assert ["install tensorshare again" in one for one in report["notices"]] == [True] * is_stale
    assert len(report["conversions"]) == 1


@pytest.mark.parametrize(
    ("platform", "tags"),
    [
        ("linux", {"manylinux_x86_64", "manylinux_aarch64"}),
        ("macos", {"macosx_arm64"}),
        ("windows", {"win_amd64"}),
    ],
)
def test_wheels_are_built_only_where_torch_can_be_installed(platform, tags):
    pytest.importorskip("cibuildwheel")
    options = "--print-build-identifiers", "--platform", platform, "--archs", "all"
    built = python(ROOT, "-m", "cibuildwheel", *options).stdout.split()
    assert {identifier.partition("-")[2] for identifier in built} == tags
    assert not [identifier for identifier in built if "t-" in identifier]
