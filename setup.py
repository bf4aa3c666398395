"""Compiles the capture core. Where that cannot be done, the same source runs as Python."""

import ast
import runpy
import shutil
import sys
import sysconfig
from pathlib import Path

SOURCE = Path(__file__).parent / "tensorshare/_capture"
GENERATED = Path("build/generated/tensorshare/_capture")
RECORD_DECORATORS = ("cython.no_gc", "cython.freelist(64)", "cython.cclass")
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


def statements_of(text: str) -> list[ast.stmt]:
    """Less the imports that the joined module has no need of."""
    return [statement for statement in ast.parse(text).body if not is_needless(statement)]


def is_needless(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.ImportFrom):
        return False
    return statement.module == "__future__" or statement.level == 1


def is_a_field(statement: ast.stmt) -> bool:
    """native.pxd declares it, and C starts it at zero. So no other default can be kept."""
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return False
    default = statement.value
    if default is not None and ast.unparse(default) not in ("0", "False", "None"):
        raise ValueError(f"a record's field must start at zero: {ast.unparse(statement)}")
    return True


def as_records(text: str) -> list[ast.stmt]:
    """Each class becomes a C structure, whose fields leave the class's own body."""
    statements = statements_of(text)
    for record in statements:
        if isinstance(record, ast.ClassDef):
            record.body = [member for member in record.body if not is_a_field(member)]
            record.decorator_list = [ast.parse(one, mode="eval").body for one in RECORD_DECORATORS]
    return statements


def joined_source() -> str:
    """The three files as one module, in which `peeking.h` stands in for `peeking.py`."""
    records, following, probe = (
        (SOURCE / f"{name}.py").read_text(encoding="utf-8")
        for name in ("records", "following", "probe")
    )
    stamp = runpy.run_path(str(SOURCE / "stamp.py"))["stamp"]()
    head = ast.parse(f"from __future__ import annotations\nimport cython\nSTAMP = {stamp}").body
    body = [*head, *as_records(records), *statements_of(following), *statements_of(probe)]
    return ast.unparse(ast.Module(body, []))


def extensions() -> list:
    from Cython.Build import cythonize
    from setuptools import Extension

    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return []  # compiled attributes are not safe to share without the lock
    GENERATED.mkdir(parents=True, exist_ok=True)
    for package in (GENERATED, GENERATED.parent):
        (package / "__init__.py").touch()
    (GENERATED / "native.py").write_text(joined_source(), encoding="utf-8")
    shutil.copy(SOURCE / "native.pxd", GENERATED)
    shutil.copy(SOURCE / "peeking.h", GENERATED)
    core = Extension(
        "tensorshare._capture.native", [str(GENERATED / "native.py")], extra_compile_args=FLAGS
    )
    (core,) = cythonize([core], compiler_directives=DIRECTIVES, quiet=True)
    core.optional = True
    return [core]


if __name__ == "__main__":
    from setuptools import setup

    setup(ext_modules=extensions())
