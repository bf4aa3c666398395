"""Compiles the capture core, which also runs as plain Python, and the C files of `_system`.

The core's files are joined into one module, in which `peeking.h` stands in for `peeking.py`. Its C
types come from the annotations: each class becomes a structure, `int` and `bool` become C's own,
and functions call each other directly. They are written to a `.pxd` file, which Cython reads.
"""

import ast
import re
import runpy
import shutil
import sys
import sysconfig
from pathlib import Path

SOURCE = Path(__file__).parent / "tensorshare/_capture"
GENERATED = Path("build/generated/tensorshare/_capture")
STAMPING = runpy.run_path(str(SOURCE / "stamp.py"))
RECORD_DECORATORS = ("cython.no_gc", "cython.freelist(64)", "cython.cclass")
# GCC's own way to clear a record takes longer than all the rest of making one.
FLAGS = [] if sys.platform == "win32" else ["-O2", "-fno-plt", "-fno-builtin-memset", "-g0"]
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # the types are in the .pxd file
    "infer_types": True,
    "nonecheck": True,  # a fault must be an exception, and never a crash
    "binding": False,
    "auto_pickle": False,
}
C_TYPES = {"int": "Py_ssize_t", "bool": "bint", "list": "list", "dict": "dict", "tuple": "tuple"}
ERROR_VALUES = {"Py_ssize_t": " except? -1", "bint": " except -1"}
# And whether C may call it directly too. One counts references as a call from Python leaves them.
CALLED_FROM_PYTHON = {"key_of": True, "_count_references": False}
FLAG_NAMES = ("is_", "has_", "may_")
HEADER = """\
cimport cython
cdef extern from "peeking.h":
    Py_ssize_t identity(object)
    Py_ssize_t references(object)
    object referents(object)
    list new_list()
    Py_ssize_t callers_identity()
    object callers_frame()
    object frame_with(Py_ssize_t)
    object caller_of(object)
    Py_ssize_t code_identity(object)
    bint is_instance(object, object)
    Py_ssize_t data_pointer(object)
    Py_ssize_t data_pointer_at(Py_ssize_t)
    Py_ssize_t array_flags(object)
    object mark(object)
    object field(object, object)
    object small_copy(Py_ssize_t, object)
"""


def is_needless(statement: ast.stmt) -> bool:
    """An import from another of the joined files."""
    if not isinstance(statement, ast.ImportFrom):
        return False
    is_joined = statement.level == 1 and statement.module != "annotations"
    return is_joined or statement.module == "__future__"


def is_a_field(statement: ast.stmt) -> bool:
    """C starts it at zero, so no other default can be kept."""
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return False
    default = statement.value
    if default is not None and ast.unparse(default) not in ("0", "False", "None"):
        raise ValueError(f"a record's field must start at zero: {ast.unparse(statement)}")
    return True


def assignments_in(nodes: list[ast.AST]) -> list[tuple[ast.expr, ast.stmt]]:
    plain = [(one, node) for node in nodes if isinstance(node, ast.Assign) for one in node.targets]
    return [(node.target, node) for node in nodes if isinstance(node, ast.AnnAssign)] + plain


class Declarations:
    """The text of the .pxd file for a module."""

    def __init__(self, body: list[ast.stmt]) -> None:
        self._classes = [node for node in body if isinstance(node, ast.ClassDef)]
        self._types = C_TYPES | {node.name: node.name for node in self._classes}
        self._items = self._of_items(body)
        self.lines = [HEADER, *(f"cdef class {node.name}" for node in self._classes)]
        for target, node in assignments_in(body):
            if ast.unparse(target) != "STAMP":
                self.lines.append(f"cdef {self._of_constant(node)} {ast.unparse(target)}")
        for node in body:
            if isinstance(node, ast.FunctionDef) and node.name not in CALLED_FROM_PYTHON:
                self.lines += self._function(node, "cdef")
            elif isinstance(node, ast.FunctionDef) and CALLED_FROM_PYTHON[node.name]:
                self.lines += self._function(node, "cpdef")
        for node in self._classes:
            members = [*self._fields(node), *self._methods(node)]
            self.lines += ["@cython.final", f"cdef class {node.name}:"]
            self.lines += [f"    {member}" for member in members]

    def _of(self, annotation: ast.expr | None) -> str:
        name = ast.unparse(annotation) if annotation else ""
        kind = self._types.get(name.removesuffix(" | None").partition("[")[0], "object")
        return "object" if kind in ERROR_VALUES and name.endswith("None") else kind

    def _of_items(self, body: list[ast.stmt]) -> dict[str, str]:
        """For each name that is annotated as a list of records, the type of its items."""
        found = {}
        for node in ast.walk(ast.Module(body, [])):
            if isinstance(node, ast.arg | ast.AnnAssign) and node.annotation is not None:
                name = node.arg if isinstance(node, ast.arg) else ast.unparse(node.target)
                listed = re.match(r"list\[([A-Z]\w+)\]", ast.unparse(node.annotation))
                if listed and listed[1] in self._types:
                    found[name.rpartition(".")[2]] = listed[1]
        return found

    def _of_constant(self, node: ast.stmt) -> str:
        if isinstance(node, ast.AnnAssign):
            return self._of(node.annotation)
        value = ast.unparse(node.value)
        return "Py_ssize_t" if value[0].isdigit() or value.startswith(("int(", "-")) else "object"

    def _fields(self, record: ast.ClassDef) -> list[str]:
        found = {}
        functions = [node for node in record.body if isinstance(node, ast.FunctionDef)]
        for target, node in assignments_in(record.body):
            found[ast.unparse(target)] = self._of_field(node, {})
        for function in functions:
            given = {one.arg: self._of(one.annotation) for one in function.args.args}
            for target, node in assignments_in(list(ast.walk(function))):
                if isinstance(target, ast.Attribute) and ast.unparse(target.value) == "self":
                    found.setdefault(target.attr, self._of_field(node, given))
        return [f"cdef public {kind} {name}" for name, kind in found.items()]

    def _of_field(self, node: ast.stmt, parameters: dict[str, str]) -> str:
        value = ast.unparse(node.value) if isinstance(node, ast.Assign) else ""
        if value in ("True", "False"):
            return "bint"
        return parameters.get(value) or self._of_constant(node)

    def _methods(self, record: ast.ClassDef) -> list[str]:
        """C has no form for a property, a generator, `*args` or a special method."""
        lines = []
        for node in record.body:
            if not isinstance(node, ast.FunctionDef) or node.decorator_list or node.args.vararg:
                continue
            yields = any(isinstance(inner, ast.Yield) for inner in ast.walk(node))
            if not yields and not node.name.startswith("__"):
                lines += self._function(node, "cpdef")
        return lines

    def _function(self, node: ast.FunctionDef, keyword: str) -> list[str]:
        given = node.args.args
        parameters = [f"{self._of(one.annotation)} {one.arg}" for one in given]
        parameters = ["self" if one == "object self" else one for one in parameters]
        for position in range(len(node.args.defaults)):
            parameters[-1 - position] += "=*"
        annotated = (inner for inner in ast.walk(node) if isinstance(inner, ast.AnnAssign))
        names = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name))
        stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        own = {name: "bint" for name in sorted(stored) if name.startswith(FLAG_NAMES)}
        for loop in (inner for inner in ast.walk(node) if isinstance(inner, ast.For)):
            lists = self._of_items([node]) if isinstance(loop.iter, ast.Name) else self._items
            if kind := lists.get(ast.unparse(loop.iter).rpartition(".")[2]):
                own[ast.unparse(loop.target)] = kind
        own |= {ast.unparse(one.target): self._of(one.annotation) for one in annotated}
        typed = ", ".join(f"{name}={kind}" for name, kind in own.items() if name.isidentifier())
        result = self._of(node.returns)
        signature = f"{keyword} {result} {node.name}({', '.join(parameters)})"
        return [f"@cython.locals({typed})"] * bool(typed) + [
            signature + ERROR_VALUES.get(result, "")
        ]


def joined() -> tuple[str, str]:
    """The source of the module, and its declarations."""
    body = ast.parse(f"import cython\nSTAMP = {STAMPING['stamp']()}").body
    records = []
    for name in STAMPING["COMPILED"]:
        statements = ast.parse((SOURCE / f"{name}.py").read_text(encoding="utf-8")).body
        body += [statement for statement in statements if not is_needless(statement)]
        records += statements if name == "records" else []
    declarations = "\n".join(Declarations(body).lines)
    for record in records:
        if isinstance(record, ast.ClassDef):
            record.body = [member for member in record.body if not is_a_field(member)]
            record.decorator_list = [ast.parse(one, mode="eval").body for one in RECORD_DECORATORS]
    source = ast.unparse(ast.Module(body, []))
    return f"from __future__ import annotations\n{source}", f"{declarations}\n"


def wait_log() -> list:
    """Plain C that is loaded with ctypes. It relies on how C++ lays objects out on Linux."""
    from setuptools import Extension

    source = "tensorshare/_system/wait_log.c"
    library = Extension("tensorshare._system._wait_log", [source], optional=True)
    return [library] if sys.platform == "linux" else []


def counting() -> list:
    """For `--inside`. Loading it would turn a free-threaded Python's lock on again."""
    from setuptools import Extension

    source = "tensorshare/_system/counting.c"
    module = Extension("tensorshare._system.counting", [source], optional=True)
    return [] if sysconfig.get_config_var("Py_GIL_DISABLED") else [module]


def extensions() -> list:
    from Cython.Build import cythonize
    from setuptools import Extension

    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return []  # compiled attributes are not safe to share without the lock
    GENERATED.mkdir(parents=True, exist_ok=True)
    for package in (GENERATED, GENERATED.parent):
        (package / "__init__.py").touch()
    for name, text in zip(("native.py", "native.pxd"), joined(), strict=True):
        (GENERATED / name).write_text(text, encoding="utf-8")
    shutil.copy(SOURCE / "peeking.h", GENERATED)
    core = Extension(
        "tensorshare._capture.native", [str(GENERATED / "native.py")], extra_compile_args=FLAGS
    )
    (core,) = cythonize([core], compiler_directives=DIRECTIVES, quiet=True)
    core.optional = True
    return [core]


if __name__ == "__main__":
    from setuptools import setup

    setup(ext_modules=[*extensions(), *counting(), *wait_log()])
