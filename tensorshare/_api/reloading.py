"""Keeps a module observed when `%autoreload` patches its functions.

From IPython 9, a module of which only functions have changed is not imported again. Each of those
is compiled from text of IPython's own making, with no probes and no true line numbers. So once
that is done, the file is rewritten, and each such function gets the code of its name from there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .._backends.passive import namespace
from .._instrument import importing, shims
from .._instrument.units import WHOLE, is_observed, nested_code
from .._process.session import Session

_RELOADER = "IPython.extensions.deduperreload.deduperreload"


def follow_autoreload(session: Session) -> None:
    def install(module: ModuleType) -> None:
        shims.attempt("IPython's autoreload", session.notice, _wrap, module, session)

    importing.after_import(_RELOADER, install)


def _wrap(deduperreload: Any, session: Session) -> None:
    reloader = deduperreload.DeduperReloader
    patch = getattr(reloader.maybe_reload_module, "unobserved", reloader.maybe_reload_module)

    def maybe_reload_module(self: object, module: ModuleType) -> bool:
        is_patched = patch(self, module)
        if is_patched and vars(module).get("__file__") in session.units:
            with session.observer.paused():
                session.guarded(_observe_again, session, module)
        return is_patched

    maybe_reload_module.unobserved = patch  # type: ignore[attr-defined]
    reloader.maybe_reload_module = maybe_reload_module


def _observe_again(session: Session, module: ModuleType) -> None:
    filename = vars(module)["__file__"]
    whole = session.observed_file(module.__name__, filename, WHOLE)
    by_name: defaultdict[str, list[CodeType]] = defaultdict(list)
    for code in nested_code(whole) if whole else ():
        by_name[code.co_qualname].append(code)
    for name, function in _functions_in(module, module.__name__, "", set()):
        old = function.__code__
        candidates = by_name.get(name, []) if old.co_name == name.rpartition(".")[2] else []
        if is_observed(old) or not any(map(is_observed, candidates)):
            continue
        fitting = [new for new in candidates if _signature(new) == _signature(old)]
        if len(fitting) == 1:
            function.__code__ = fitting[0]
        else:
            label = session.scope.label(filename)
            session.notice(f"`{name}` ({label}) is not observed since %autoreload patched it")


def _signature(code: CodeType) -> object:
    """It tells a property's getter from its setter, and a function must keep its closure."""
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], code.co_freevars


def _functions_in(
    owner: object, module: str, prefix: str, entered: set[int]
) -> Iterator[tuple[str, FunctionType]]:
    """Those of a module or class, with the qualified names that their definitions give them."""
    entered.add(id(owner))
    for name, member in list(vars(owner).items()):
        if not issubclass(type(member), type):
            for function in _functions_behind(member, set()):
                if function.__globals__.get("__name__") == module:
                    yield prefix + name, function
        elif id(member) not in entered and vars(member).get("__module__") == module:
            yield from _functions_in(member, module, f"{prefix}{name}.", entered)


def _functions_behind(member: Any, entered: set[int]) -> Iterator[FunctionType]:
    """Itself, and what a property or a decorator has wrapped."""
    if id(member) in entered:
        return
    entered.add(id(member))
    inner = [namespace(member).get("__wrapped__")]
    if type(member) is FunctionType:
        yield member
        inner += [_content(cell) for cell in member.__closure__ or ()]
    elif type(member) is property:
        inner = [member.fget, member.fset, member.fdel]
    elif type(member) is staticmethod or type(member) is classmethod:
        inner = [member.__func__]
    for wrapped in inner:
        yield from _functions_behind(wrapped, entered)


def _content(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # it is empty
        return None
