"""`@tensorshare.explain`."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, overload

from .._process.session import Session
from .._rules.registry import rule_names
from . import recompiling
from .boundary import Call
from .explanation import Explanation

F = TypeVar("F")


@overload
def explain(function: F, /) -> F: ...
@overload
def explain(
    *, quiet: bool = False, exhaustive: bool = False, ignore: Iterable[str] = ()
) -> Callable[[F], F]: ...
def explain(
    function: Any = None,
    /,
    *,
    quiet: bool = False,
    exhaustive: bool = False,
    ignore: Iterable[str] = (),
) -> Any:
    """Report each argument against each returned value, what the call mutated, and the
    conversions and findings in the body.

    It prints to stderr once for each distinct outcome, unless `quiet`. The results are also in
    the function's `explanation` attribute. `exhaustive` inspects every execution and every byte;
    `ignore` names rules to leave out.
    """
    ignore = rule_names((ignore,) if isinstance(ignore, str) else ignore)
    again = functools.partial(explain, quiet=quiet, exhaustive=exhaustive, ignore=ignore)
    if function is None:
        return again
    if isinstance(function, staticmethod | classmethod):
        return type(function)(again(function.__func__))
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"explain takes a function or method, not {function!r}")
    session = Session.running()
    with session.observer.paused():
        code = session.guarded(recompiling.observe, function, session)
    name = getattr(function, "__qualname__", type(function).__name__)
    explanation = Explanation(
        name, code, session, quiet=quiet, exhaustive=exhaustive, ignore=ignore
    )
    wrapper = _wrapper_for(function)(function, _Watcher(function, explanation))
    own = functools.WRAPPER_UPDATES if inspect.isfunction(function) else ()
    functools.update_wrapper(wrapper, function, updated=own)
    wrapper.explanation = explanation
    return wrapper


class _Watcher:
    def __init__(self, function: Any, explanation: Explanation | None) -> None:
        self._explanation = explanation
        try:
            self._signature: inspect.Signature | None = inspect.signature(function)
        except (TypeError, ValueError):
            self._signature = None

    def __reduce__(self) -> Any:
        return _Watcher, (None, None)  # sent by value to another process, it only passes calls on

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        with contextlib.suppress(TypeError):
            if self._signature is not None:
                return self._signature.bind(*args, **kwargs).arguments
        return {"args": args, **kwargs}

    @contextlib.contextmanager
    def step(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[list[Any]]:
        """One call, or a generator's run to its next yield. The result goes in the list."""
        results: list[Any] = []
        explanation = self._explanation
        call: Call | None = explanation._begin(self._named(args, kwargs)) if explanation else None
        try:
            yield results
        except Exception as error:
            if explanation is not None:
                explanation._end(call, None, error)
            raise
        if explanation is not None and results:
            explanation._end(call, results[0])


def _is_being_compiled() -> bool:
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def _wrapper_for(function: Any) -> Callable[[Any, _Watcher], Any]:
    if inspect.isasyncgenfunction(function):
        return _async_generator
    if inspect.iscoroutinefunction(function):
        return _coroutine
    return _generator if inspect.isgeneratorfunction(function) else _function


def _function(function: Any, watcher: _Watcher) -> Any:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if _is_being_compiled():
            return function(*args, **kwargs)
        with watcher.step(args, kwargs) as results:
            results.append(function(*args, **kwargs))
        return results.pop()

    return wrapper


def _coroutine(function: Any, watcher: _Watcher) -> Any:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with watcher.step(args, kwargs) as results:
            results.append(await function(*args, **kwargs))
        return results.pop()

    return wrapper


def _generator(function: Any, watcher: _Watcher) -> Any:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        inner = function(*args, **kwargs)
        resume, given = inner.send, None
        while True:
            with watcher.step(args, kwargs) as results:
                try:
                    results.append(resume(given))
                except StopIteration as end:
                    results += [] if end.value is None else [end.value]
                    return end.value
            try:
                resume, given = inner.send, (yield results.pop())
            except BaseException as error:
                resume, given = inner.throw, error

    return wrapper


def _async_generator(function: Any, watcher: _Watcher) -> Any:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        inner = function(*args, **kwargs)
        resume, given = inner.asend, None
        while True:
            with watcher.step(args, kwargs) as results:
                try:
                    results.append(await resume(given))
                except StopAsyncIteration:
                    return
            try:
                resume, given = inner.asend, (yield results.pop())
            except BaseException as error:
                resume, given = inner.athrow, error

    return wrapper
