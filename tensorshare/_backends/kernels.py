"""Which arguments a GPU kernel writes, as its source shows. A GPU's memory is never compared.

In a kernel that is written in Python, each variable stands for the parameters that it may point
into. Adding an offset or taking a row keeps that, and loading a value ends it. A store through a
variable writes those parameters. One that the launch's own options can switch off does not count.
"""

from __future__ import annotations

import ast
import functools
import inspect
import re
import textwrap
import types
from typing import Any

from .._model import syntax
from .._model import vocabulary as words
from .._model.callee import Effects
from .._model.faults import suppressed
from .base import module_of, type_name
from .passive import namespace

Roots = dict[str, frozenset[str]]
MAX_DEPTH = 4  # of helpers within a kernel, and of wrappers around it
_PACKAGES = ("triton", "numba", "cupyx")
_WRAPPED = ("fn", "dispatcher", "py_func", "_func")  # where those keep what they wrap
_KEEP_POINTING = words.listed(
    "make_block_ptr make_tensor_descriptor advance multiple_of max_contiguous reshape view ravel"
)
_TUPLE_OF_ARGUMENTS = 2  # CuPy's kernels are given a grid, a block, and then that
_NOWHERE: frozenset[str] = frozenset()


def effects_of_launch(launcher: Any) -> Effects | None:
    """None if calling it launches no kernel."""
    cls = type(launcher)
    if cls is types.FunctionType:  # `kernel[grid]` gives a closure over the kernel
        if not str(launcher.__module__).startswith(_PACKAGES):
            return None
        cells = dict(zip(launcher.__code__.co_freevars, launcher.__closure__ or (), strict=True))
        is_launcher = "__getitem__" in launcher.__qualname__ and "self" in cells
        return _of_python(_source_of(cells["self"].cell_contents)) if is_launcher else None
    home = module_of(cls)
    if home.startswith("numba.cuda") and "dispatcher" in namespace(launcher):
        return _of_python(_source_of(launcher))
    if home.startswith("cupyx.jit"):
        return _of_python(_source_of(launcher))._replace(packed_at=_TUPLE_OF_ARGUMENTS)
    if home.startswith("cupy.") and type_name(cls) == "RawKernel":
        return _of_c(launcher.code or "", launcher.name)
    if home.startswith("cupy.") and type_name(cls) in ("ElementwiseKernel", "ReductionKernel"):
        outputs = (*range(launcher.nin, launcher.nargs), "out")
        return Effects(outputs=outputs, is_kernel=True)
    return None


def _source_of(kernel: Any) -> types.FunctionType | None:
    for _ in range(MAX_DEPTH + 1):
        if type(kernel) is types.FunctionType:
            return kernel
        stored = namespace(kernel) if module_of(type(kernel)).startswith(_PACKAGES) else {}
        kernel = next((stored[name] for name in _WRAPPED if name in stored), None)
    return None


def _of_python(function: types.FunctionType | None) -> Effects:
    names, written, read = _uses_in(function, MAX_DEPTH) if function else ((), _NOWHERE, _NOWHERE)

    def given_as(chosen: frozenset[str]) -> tuple[int | str, ...]:
        return *sorted(map(names.index, chosen)), *sorted(chosen)

    return Effects(given_as(written & read), given_as(written - read), is_kernel=True)


@functools.lru_cache(maxsize=512)
def _definition(code: types.CodeType) -> ast.FunctionDef | None:
    with suppressed(OSError, SyntaxError):
        first = ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
        return first if isinstance(first, ast.FunctionDef) else None
    return None


def _uses_in(
    function: types.FunctionType, depth: int
) -> tuple[tuple[str, ...], frozenset[str], frozenset[str]]:
    """Its parameters, those that it writes, and those that it reads."""
    definition = _definition(function.__code__) if depth else None
    if definition is None:
        return (), _NOWHERE, _NOWHERE
    names = tuple(one.arg for one in (*definition.args.posonlyargs, *definition.args.args))
    walk = _Walk(function, definition, depth)
    written = walk.block(definition.body, {name: frozenset({name}) for name in names})
    return names, written, frozenset(walk.read)


def _pointed_into(node: ast.AST | None, roots: Roots) -> frozenset[str]:
    if isinstance(node, ast.Name):
        return roots.get(node.id, _NOWHERE)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return _pointed_into(node.left, roots) | _pointed_into(node.right, roots)
    if isinstance(node, ast.Subscript):
        return _pointed_into(node.value, roots)
    if isinstance(node, ast.Call) and syntax.name_of(node.func) in _KEEP_POINTING:
        return _target_of(node, roots)
    return _NOWHERE


def _target_of(call: ast.Call, roots: Roots) -> frozenset[str]:
    """Its receiver if that is a pointer, and else its first argument."""
    receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
    named = [one.value for one in call.keywords if one.arg in ("pointer", "base")]
    first = next(iter([*call.args, *named]), None)
    return _pointed_into(receiver, roots) or _pointed_into(first, roots)


class _Walk:
    """Each method gives the parameters that its part of the kernel writes."""

    def __init__(self, function: types.FunctionType, tree: ast.FunctionDef, depth: int) -> None:
        self._globals = function.__globals__
        self._depth = depth
        names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
        self._computed = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        self.read: set[str] = set()

    def block(self, statements: list[ast.stmt], roots: Roots) -> frozenset[str]:
        written = _NOWHERE
        for statement in statements:
            written |= self._statement(statement, roots)
        return written

    def _statement(self, statement: ast.stmt, roots: Roots) -> frozenset[str]:
        if isinstance(statement, ast.If):
            return self._branches(statement, roots)
        if isinstance(statement, ast.For | ast.While | ast.With):
            return self.block(statement.body, roots)
        written = _NOWHERE.union(*(self._part(node, roots) for node in ast.walk(statement)))
        if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Subscript):
            self.read |= _pointed_into(statement.target, roots)
        if isinstance(statement, ast.Assign):
            pointed = _pointed_into(statement.value, roots)
            for name in (node for one in statement.targets for node in ast.walk(one)):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                    roots[name.id] = pointed if name in statement.targets else _NOWHERE
        return written

    def _branches(self, choice: ast.If, roots: Roots) -> frozenset[str]:
        """A test that differs from thread to thread is taken to go both ways."""
        parts = list(ast.walk(choice.test))
        varies = any(isinstance(part, ast.Call | ast.Subscript) for part in parts)
        varies |= not self._computed.isdisjoint(syntax.words_in(choice.test))
        join = frozenset.union if varies else frozenset.intersection
        other = dict(roots)
        written = join(self.block(choice.body, roots), self.block(choice.orelse, other))
        for name in roots.keys() | other.keys():
            roots[name] = join(roots.get(name, _NOWHERE), other.get(name, _NOWHERE))
        return written

    def _part(self, node: ast.AST, roots: Roots) -> frozenset[str]:
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            return _pointed_into(node, roots)
        if isinstance(node, ast.Subscript):
            self.read |= _pointed_into(node, roots)
        if not isinstance(node, ast.Call):
            return _NOWHERE
        name = syntax.name_of(node.func)
        is_atomic = any(word.startswith("atomic") for word in syntax.words_in(node.func))
        if is_atomic or name == "load":
            self.read |= _target_of(node, roots)
        if is_atomic or name == "store":
            return _target_of(node, roots)
        return self._helper(node, roots) if isinstance(node.func, ast.Name) else _NOWHERE

    def _helper(self, call: ast.Call, roots: Roots) -> frozenset[str]:
        helper = _source_of(self._globals.get(syntax.name_of(call.func)))
        if helper is None:
            return _NOWHERE
        names, written, read = _uses_in(helper, self._depth - 1)
        given = dict(zip(names, call.args, strict=False))
        given |= {one.arg or "": one.value for one in call.keywords}
        self.read.update(*(_pointed_into(given.get(name), roots) for name in read))
        return _NOWHERE.union(*(_pointed_into(given.get(name), roots) for name in written))


@functools.lru_cache(maxsize=512)
def _of_c(code: str, name: str) -> Effects:
    """Only a store or an atomic operation that names the parameter itself is seen."""
    code = re.sub(r"//[^\n]*|/\*.*?\*/", "", code, flags=re.S)
    head = re.search(rf"\b{re.escape(name.partition('<')[0])}\s*\(([^)]*)\)\s*\{{", code)
    if head is None:
        return Effects(is_kernel=True)
    body = _up_to_the_closing_brace(code[head.end() :])
    written = []
    for position, declaration in enumerate(head[1].split(",")):
        own = rf"\b{(re.findall(r'[A-Za-z_][A-Za-z_0-9]*', declaration) or ['void'])[-1]}\b"
        element = rf"{own}\s*\[(?:[^][]|\[[^][]*\])*\]|[;{{)]\s*\*\s*{own}"
        store = rf"(?:{element})\s*(?:[-+*/|&^]?=(?!=)|\+\+|--)|\batomic\w+\s*\(\s*&?\s*{own}"
        if "*" in declaration and re.search(store, ";" + body):
            written.append(position)
    return Effects(tuple(written), is_kernel=True, packed_at=_TUPLE_OF_ARGUMENTS)


def _up_to_the_closing_brace(text: str) -> str:
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[: brace.start()]
    return text
