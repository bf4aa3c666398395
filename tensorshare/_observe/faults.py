"""A fault in the tool is reported, and never reaches the program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Faults:
    def __init__(self) -> None:
        self.errors: dict[str, None] = {}

    def guarded(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except RecursionError:
            raise
        except Exception as error:
            if "RecursionError" in str(error):  # ctypes wraps it
                raise RecursionError from None
            trace = error.__traceback__
            while trace is not None and trace.tb_next is not None:
                trace = trace.tb_next
            code = trace.tb_frame.f_code if trace else None
            where = f"{code.co_qualname}, line {trace.tb_lineno}" if trace and code else ""
            if len(self.errors) < 20:
                self.errors[f"{type(error).__name__}: {str(error)[:200]} (in {where})"] = None
            return None
