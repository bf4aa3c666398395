"""Which of a call's bytes are news, and what is known of why it made them."""

from __future__ import annotations

import math
import types

from ..._backends.passive import attribute, method, namespace
from ..._model import vocabulary as words
from ..._model.copies import Copy, Way
from ..._model.source import Kind, Site
from ..._model.verdicts import Memory
from ..._trace.events import Operation
from ..._trace.values import Sort, Value


def _bytes_of(value: Value, library: str) -> int:
    layouts = (array.layout for array in value.arrays() if array.layout is not None)
    return sum(layout.bytes for layout in layouts if layout.library == library)


def _is_numpys_own(operation: Operation) -> bool:
    """Its result is then known to be just that."""
    if operation.callee is not None:
        return operation.callee.package in ("numpy", "builtins", "copy")
    return not any(value.kind == "pandas" for value in operation.inputs)


def unexplained(copies: list[Copy], operation: Operation) -> list[Copy]:
    """Without the bytes that the program has asked for: a result, or a row's own copy."""
    result = operation.result
    if result is None or not copies:
        return copies
    is_listed = any(conversion.memory is Memory.COPIED for conversion in operation.conversions)
    if is_listed and result.sort is not Sort.ARRAY:
        return []  # its row has the bytes of a container, of which only some are known here
    is_new = not any(one.memory is not Memory.COPIED for one in operation.conversions)
    asked = {True: 0, False: 0}  # by whether they are NumPy's
    if is_listed or (is_new and _is_numpys_own(operation)):
        asked[True] = _bytes_of(result, "numpy") + _bytes_of(result, "pandas")
    asked[False] = _bytes_of(result, "torch") if is_listed else 0
    left = []
    for copy in reversed(copies):
        is_numpys = copy.way is Way.ALLOCATED
        taken = min(asked[is_numpys], copy.size)
        asked[is_numpys] -= taken
        left += [copy._replace(size=copy.size - taken)] if taken < copy.size else []
    return left


def argument_behind(copy: Copy, operation: Operation) -> str:
    """The input that is not contiguous, and is as large as what was rearranged."""
    if copy.way is not Way.REARRANGED:
        return ""
    for value in operation.inputs:
        layout = value.layout if value.sort is Sort.ARRAY else None
        if layout is not None and not layout.contiguous and layout.size == math.prod(copy.shape):
            return value.text
    return ""


def option_against_copying(call: Site, target: object) -> str:
    """As `overwrite_input=True`, or `copy=False` for an object that was made with that option."""
    function = method(target, call.name) if call.name else target
    while (
        "__wrapped__" in namespace(function) and namespace(function)["__wrapped__"] is not function
    ):
        function = namespace(function)["__wrapped__"]
    code = function.__code__ if type(function) is types.FunctionType else None
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
    if call.kind is Kind.CALL and call.name and attribute(target, "copy") is True:
        return "copy=False"
    for name in names:
        value = words.permitting_value(name)
        if value is not None and not words.says_in_place(name) and name not in call.keywords:
            return f"{name}={value}"
    return ""
