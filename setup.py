"""Compiles the capture core. Where that cannot be done, the same source runs as Python."""

import re
import shutil
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE = Path("tensorshare/_capture")
GENERATED = Path("build/generated") / SOURCE
RECORD = "@cython.no_gc\n@cython.freelist(64)\n@cython.cclass"
DEFAULT = r"^    \w+(: [^=\n]+)?( = (0|False|None))?(  #.*)?$"  # of a field, which C declares
NEEDLESS_IMPORT = r"^from (__future__|\.\w+) import (\([^)]*\)|.*)"
# GCC's own way to clear a record takes longer than all the rest of making one.
FLAGS = [] if sys.platform == "win32" else ["-fno-builtin-memset"]
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # the types are in native.pxd
    "infer_types": True,
    "nonecheck": True,  # a fault must be an exception, and never a crash
    "binding": False,
    "auto_pickle": False,
}


def joined_source() -> str:
    """The three files as one module, in which `peeking.h` stands in for `peeking.py`."""
    records, following, probe = (
        re.sub(NEEDLESS_IMPORT, "", (SOURCE / f"{name}.py").read_text(), flags=re.MULTILINE)
        for name in ("records", "following", "probe")
    )
    records = re.sub(r"^class ", f"{RECORD}\nclass ", records, flags=re.MULTILINE)
    records = re.sub(DEFAULT, "", records, flags=re.MULTILINE)
    return "\n".join(
        ["from __future__ import annotations", "import cython", records, following, probe]
    )


def extensions() -> list[Extension]:
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return []  # compiled attributes are not safe to share without the lock
    GENERATED.mkdir(parents=True, exist_ok=True)
    for package in (GENERATED, GENERATED.parent):
        (package / "__init__.py").touch()
    (GENERATED / "native.py").write_text(joined_source())
    shutil.copy(SOURCE / "native.pxd", GENERATED)
    shutil.copy(SOURCE / "peeking.h", GENERATED)
    core = Extension(
        "tensorshare._capture.native", [str(GENERATED / "native.py")], extra_compile_args=FLAGS
    )
    (core,) = cythonize([core], compiler_directives=DIRECTIVES, quiet=True)
    core.optional = True
    return [core]


setup(ext_modules=extensions())
