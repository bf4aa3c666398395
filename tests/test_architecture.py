"""Imports point one way, as docs/architecture.md lists the folders."""

import ast
import graphlib

from running import ROOT

PACKAGE = ROOT / "tensorshare"
FOLDERS = """
    _model _capture _trace _system _backends _report _advice _instrument _watch
    _analysis/shadow _analysis/context _analysis/autograd _analysis/training
    _analysis/aliasing _analysis/copies _analysis/devices _analysis/libraries _analysis/inside
    _analysis/statements _analysis
    _audit _fixes _rules _process _bisect _whatif _api _cli
"""


def file_of(name):
    return name / "__init__.py" if name.is_dir() else name.with_suffix(".py")


def imported_by(path):
    """Also inside functions, and for annotations alone."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                module = file_of(base / alias.name)
                is_a_module = base.is_dir() and module.exists() and alias.name.islower()
                yield module if is_a_module else file_of(base)


IMPORTS = {path: set(imported_by(path)) for path in PACKAGE.glob("_*/**/*.py")}


def rank(path):
    folders = enumerate(FOLDERS.split())
    return next(number for number, folder in folders if path.is_relative_to(PACKAGE / folder))


def test_a_folder_imports_only_from_those_before_it():
    upward = [(a, b) for a, used in IMPORTS.items() for b in used if rank(b) > rank(a)]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    graphlib.TopologicalSorter(IMPORTS).prepare()  # which raises, and names the circle


def test_the_rules_see_only_records():
    live = [PACKAGE / folder for folder in ("_analysis", "_backends", "_capture")]
    of_rules = [IMPORTS[path] for path in (PACKAGE / "_rules").rglob("*.py")]
    assert [path for used in of_rules for path in used if any(map(path.is_relative_to, live))] == []
