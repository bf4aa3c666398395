"""`@tensorshare.explain`."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar, overload

from .._analysis.context.arguments import DECORATED, EXHAUSTIVE
from .._audit.cases import words_in
from .._model.vocabulary import listed
from .._process.session import Session
from .._rules.registry import rule_names
from . import recompiling
from .boundary import Decorated, definition_of
from .explanation import Explanation

F = TypeVar("F")
_BINDERS = (staticmethod, classmethod)
_SPECIAL_METHODS = listed(
    "__init__ __post_init__ __call__ __getitem__ __setitem__ __iter__ __next__"
)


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
    conversions and findings in the body. On a class, it does so for each method.

    It prints to stderr once for each distinct outcome, unless `quiet`. The results are also in
    the function's `explanation` attribute. `exhaustive` inspects every execution and every byte;
    `ignore` names rules to leave out.
    """
    ignore = rule_names((ignore,) if isinstance(ignore, str) else ignore)
    options = _Options(quiet, exhaustive, ignore)
    if function is None:
        return functools.partial(explain, **options._asdict())
    if isinstance(function, type):
        return _with_its_methods(function, options)
    if not callable(function) and not isinstance(function, classmethod):
        raise TypeError(f"explain takes a function, a method or a class, not {function!r}")
    return _wrapped(function, options)


class _Options(NamedTuple):
    quiet: bool
    exhaustive: bool
    ignore: tuple[str, ...]


def _with_its_methods(cls: type, options: _Options) -> type:
    """Python calls most special methods at moments when an object cannot be looked at."""
    for name, member in list(vars(cls).items()):
        is_special = name.startswith("__") and name.endswith("__")
        if is_special and name not in _SPECIAL_METHODS:
            continue
        if type(member) is property and _is_bare(member.fget):
            getter = _wrapped(member.fget, options, is_in_a_class=True)
            setattr(cls, name, member.getter(getter))
        elif _is_bare(member.__func__ if isinstance(member, _BINDERS) else member):
            setattr(cls, name, _wrapped(member, options, is_in_a_class=True))
    return cls


def _is_bare(member: object) -> bool:
    return inspect.isfunction(member) and not hasattr(member, "explanation")


def _wrapped(
    function: Any, options: _Options, *, is_in_a_class: bool = False, is_static: bool = False
) -> Any:
    if isinstance(function, _BINDERS):
        is_static = isinstance(function, staticmethod)
        inner = _wrapped(
            function.__func__, options, is_in_a_class=is_in_a_class, is_static=is_static
        )
        return type(function)(inner)
    session = Session.running()
    with session.observer.paused():
        code = session.guarded(recompiling.observe, function, session)
    signature = _signature_of(function)
    parameters = list(signature.parameters) if signature else []
    bare = inspect.unwrap(getattr(function, "__func__", function))
    decorated = Decorated(
        definition_of(function, parameters, is_a_method=is_in_a_class and not is_static),
        getattr(bare, "__globals__", {}),
        words_in(bare.__code__) if inspect.isfunction(bare) else frozenset(),
        EXHAUSTIVE if options.exhaustive else DECORATED,
    )
    name = getattr(function, "__qualname__", type(function).__name__)
    explanation = Explanation(
        name, code, session, decorated, is_one_of_many=is_in_a_class, **options._asdict()
    )
    wrapper = _wrapper_for(function)(function, _Watcher(signature, explanation))
    own = functools.WRAPPER_UPDATES if inspect.isfunction(function) else ()
    functools.update_wrapper(wrapper, function, updated=own)
    wrapper.explanation = explanation
    return wrapper


def _signature_of(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


class _Watcher:
    def __init__(
        self, signature: inspect.Signature | None, explanation: Explanation | None
    ) -> None:
        self._signature = signature
        self._explanation = explanation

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
        call = explanation._begin(self._named(args, kwargs)) if explanation else None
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
