"""What the shims share: the way back to the original code, and wrapping a library's function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

from ..units import unit_of


class Originals:
    def __init__(self, notice: Callable[[str], None]) -> None:
        self._notice = notice

    def of(self, code: Any, reader: str) -> Any:
        """The code as Python would have compiled it. The report names what ran unobserved."""
        unit = unit_of(code) if type(code) is CodeType else None
        if unit is None:
            return code
        where = f"{unit.source.label}:{code.co_firstlineno}"
        self._notice(f"could not see into `{code.co_qualname}` ({where}) where {reader} ran it")
        return unit.original(code)


def on_arguments(owner: Any, name: str, change: Callable[..., tuple[Any, ...] | None]) -> None:
    """Show a function's positional arguments to `change`, which may return others."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def shim(*args: Any, **kwargs: Any) -> Any:
        try:
            return original(*((args and change(*args)) or args), **kwargs)
        except BaseException as error:  # a bare raise leaves this frame out of the traceback
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    setattr(owner, name, shim)
