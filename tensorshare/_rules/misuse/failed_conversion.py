"""A conversion raised: the cause, where it arose, and the call that works."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..._fixes import edits
from ..._model import vocabulary as words
from ..._model.layout import Layout
from ..._model.source import Kind
from ..._trace.events import Crash, Operation
from ..._trace.references import Link, Reference
from ..._trace.values import Sort, Value
from ..base import Rule, at, maybe_at


class Cause(NamedTuple):
    """Recognised by words in the library's message. `{x}` stands for the source."""

    signs: tuple[str, ...]
    why: str
    source: str = ""  # what to write in place of the source
    call: str = ""  # or in place of the call
    shows: Callable[[Layout], bool] | None = None  # true of the source since the cause arose
    advice: str = ""  # for a form of the call that has no edit


def _reversed(layout: Layout) -> bool:
    return any(step < 0 for step in layout.byte_strides or ())


_CAUSES = (
    Cause(("negative bit",), "the tensor is a lazy negation", "{x}.resolve_neg()"),
    Cause(
        ("negative",),
        "a stride is negative, and a tensor has no such stride",
        "{x}.copy()",
        shows=_reversed,
    ),
    Cause(
        ("requires grad", "require gradient"),
        "the tensor requires grad",
        "{x}.detach()",
        shows=lambda a: bool(a.requires_grad),
    ),
    Cause(
        ("device type tensor",),
        "the tensor is not on the CPU",
        "{x}.cpu()",
        shows=lambda a: a.device != "cpu",
    ),
    Cause(("conjugate bit",), "the tensor is a lazy conjugate", "{x}.resolve_conj()"),
    Cause(
        ("BFloat16",), "NumPy has no bfloat16", "{x}.float()", shows=lambda a: a.dtype == "bfloat16"
    ),
    Cause(
        ("byte order",),
        "the bytes are not in this machine's order",
        '{x}.astype({x}.dtype.newbyteorder("="))',
        shows=lambda a: (a.dtype or "")[:1] in "<>",
    ),
    Cause(
        ("not a multiple of the element",), "a stride is no whole number of elements", "{x}.copy()"
    ),
    Cause(
        ("numpy.object_",),
        "the array holds Python objects",
        "{x}.astype(float)",
        shows=lambda a: a.dtype == "object",
    ),
    Cause(
        ("view size is not compatible",),
        "the strides cannot be viewed in that shape",
        "{x}.contiguous()",
        shows=lambda a: not a.contiguous,
    ),
    Cause(
        ("not C-contiguous", "must be contiguous"),
        "the array is not contiguous",
        "{x}.copy()",
        shows=lambda a: not a.contiguous,
    ),
    Cause(
        ("readonly", "read-only"),
        "the source is read-only",
        "{x}.copy()",
        shows=lambda a: a.writable is False,
    ),
    Cause(
        ("graph leaves",),
        "only a leaf tensor can be deep-copied",
        call="{x}.detach().clone()",
        advice="detach the tensors in it that are no leaves, and then copy it",
    ),
    Cause(
        ("expected np.ndarray",),
        "from_numpy takes only a NumPy array",
        call="{torch}.as_tensor({x})",
        advice="call torch.as_tensor in its place",
    ),
    Cause(
        ("one element tensors",),
        "the list holds tensors with several elements",
        call="{torch}.stack({x})",
        advice="make each item a tensor, and join them with torch.stack",
    ),
    Cause(
        ("expected sequence of length", "inhomogeneous"),
        "the rows differ in length: pad them to one length first",
    ),
    Cause(
        ("floating point and complex", "floating point dtype"),
        "only floating-point tensors take gradients: give a float dtype",
    ),
)


_ON_THE_WAY_TO_NUMPY = ("{x}.detach()", "{x}.cpu()", "{x}.float()")


def _source(operation: Operation) -> Value | None:
    receiver = operation.receiver
    if receiver is not None and receiver.sort is Sort.ARRAY:
        return receiver
    return operation.arguments[0] if operation.arguments else None


def _names_a_device(operation: Operation) -> bool:
    if operation.name == "to" and any(v.sort in (Sort.DEVICE, Sort.TEXT) for v in operation.inputs):
        return True
    return operation.name in words.DEVICE_CALLS or "device" in operation.keywords


def _arose(source: Value, shows: Callable[[Layout], bool] | None) -> Reference | None:
    """The earliest step since which the source has had the offending property."""
    found = None
    for step in source.lineage() if shows else ():
        if step.layout is not None and shows and not shows(step.layout):
            break
        if not step.is_held and step.link is not Link.RETURN:
            found = step
    return found


def _cure(cause: Cause, operation: Operation, source: Value) -> edits.Fix:
    site, given = operation.site, source.site
    is_an_array = source.sort is Sort.ARRAY
    if cause.call:
        is_plain = len(site.arguments) == 1 and (is_an_array or not cause.call.startswith("{x}"))
        is_stackable = "stack" not in cause.call or not given.seen.holds_more_than_arrays
        torch = edits.module_name(site, "torch")
        if is_plain and is_stackable:
            return edits.replace(site, cause.call.format(x=edits.operand(given), torch=torch))
        return edits.Fix(cause.advice)
    if not cause.source:
        return edits.Fix(cause.why.partition(": ")[2])
    if is_an_array:
        return edits.replace(given, _cured(cause, source, edits.operand(given)))
    if (
        source.type in ("list", "tuple")
        and source.members
        and not given.seen.holds_more_than_arrays
    ):
        each = _cured(cause, source, "item")
        return edits.replace(given, f"[{each} for item in {edits.argument(given)}]")
    return edits.Fix(f"use {cause.source.format(x='x')} for each array `x` in `{given.text}`")


def _cured(cause: Cause, source: Value, code: str) -> str:
    """NumPy refuses a tensor for the first of several reasons, and would then for the next."""
    causes = [cause]
    if cause.source in _ON_THE_WAY_TO_NUMPY:
        layouts = [array.layout for array in source.arrays() if array.layout is not None]
        others = (one for one in _CAUSES if one.source in _ON_THE_WAY_TO_NUMPY)
        causes = [one for one in others if one is cause or any(map(one.shows or bool, layouts))]
    for one in causes:
        code = one.source.format(x=code)
    return code


def _without_keywords(constructor: Operation) -> edits.Fix:
    """`torch.tensor` takes them, but it would read sizes as data, and integers as integers."""
    site = constructor.site
    data = constructor.arguments[0] if len(constructor.arguments) == 1 else None
    if data is None or data.type in ("int", "Size") or site.keywords[0] is not None:
        return edits.Fix("make it with torch.zeros or torch.empty, which take sizes and keywords")
    torch = edits.module_name(site, "torch")
    given = [f"{keyword}={value.site.code}" for keyword, value in constructor.keywords.items()]
    if "dtype" not in constructor.keywords:
        dtype = constructor.name.removesuffix("Tensor").lower().replace("byte", "uint8")
        dtype = dtype.replace("char", "int8") or "float32"
        given.append(f"dtype={torch}.{dtype}")
    return edits.replace(site, f"{torch}.tensor({data.site.code}, {', '.join(given)})")


class FailedConversion(Rule):
    name = "failed-conversion"

    def crash(self, crash: Crash) -> None:
        operation, site = crash.operation, crash.operation.site
        callee, source = operation.callee, _source(operation)
        said = f"it raised {crash.error}"  # the message can hold the values in the array
        torch = edits.module_name(site, "torch")
        if (
            site.kind is Kind.STORE_ITEM
            and "can't assign a" in crash.message
            and operation.arguments
        ):
            stored = operation.arguments[0].site
            fix = edits.replace(stored, f"{torch}.as_tensor({edits.argument(stored)})")
            fix = fix.only_for(operation.arguments[0])
            message = f"`{stored.text}` must be a tensor before it can be stored in one"
            self.report(site, message, [at(site, "raised", said)], fix)
            return
        if source is None or callee is None:
            return
        converts = words.is_conversion(callee) or callee.name in ("asarray", "to_dlpack")
        cause = next((c for c in _CAUSES if any(sign in crash.message for sign in c.signs)), None)
        hidden = cause is not None and "numpy()" in crash.message and not callee.observed
        if not converts and not hidden:
            return
        if hidden and cause and cause.shows:  # a library converted one of its arguments
            showing = (v for v in operation.inputs if v.layout and cause.shows(v.layout))
            source = next(showing, source)
        if words.is_legacy_constructor(callee) and operation.keywords.keys() - {"device"}:
            why = f"`torch.{callee.name}` takes no `{next(iter(operation.keywords))}`"
            fix = _without_keywords(operation)
        elif cause is not None:
            why, fix = cause.why, _cure(cause, operation, source).only_for(source)
        elif callee.name in words.RESHAPES | words.JOINS | words.GATHERS or callee.name == "view":
            return  # a wrong shape, which the error itself explains
        elif _names_a_device(operation) or crash.error.endswith("MemoryError"):
            return  # a device that is missing or full, which is no fault of the source
        else:
            why, fix = (
                "the library refused it",
                edits.Fix("see which calls take it: tensorshare matrix"),
            )
        holder = next(iter(crash.with_graphs), None)
        if holder is not None:
            fix = edits.Fix(f"detach `{holder.path}` where it is stored")
        step = _arose(source, cause.shows if cause else None)
        story = [
            at(step.site, "arose", why) if step and step.site.statement != site.statement else None,
            maybe_at(holder.stored, "kept", f"`{holder.path}` has a graph") if holder else None,
            at(site, "raised", said, self.run.stack()),
        ]
        message = f"`{source.site.text}` could not be converted: {why.partition(': ')[0]}"
        self.report(site, message, story, fix)
