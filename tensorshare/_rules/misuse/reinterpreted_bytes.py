"""A typed buffer was read as another dtype that nobody asked for."""

from __future__ import annotations

from ..._fixes import edits
from ..._model.source import Kind, Site
from ..._model.verdicts import SHARING
from ..._trace.events import Operation
from ..._trace.references import Link
from ..base import Rule, at

_RAW = ("uint8", "int8")
_READS_RAW_BYTES = (("asarray", "torch"), ("frombuffer", "torch"), ("frombuffer", "numpy"))


class ReinterpretedBytes(Rule):
    name = "reinterpreted-bytes"

    def wants(self, site: Site) -> bool:
        return site.kind is Kind.CALL and site.name in ("", "asarray", "frombuffer")

    def operation(self, operation: Operation) -> None:
        callee = operation.callee
        if (
            callee is None
            or callee.name not in ("asarray", "frombuffer")
            or not operation.conversions
        ):
            return
        source, result, memory, *_ = operation.conversions[0]
        if source.layout is None or result.layout is None or not result.layout.size:
            return
        held, read, root = source.layout, result.layout, source.origin and source.origin.root
        if held.dtype in _RAW and root and root.link is Link.COPY and root.copied:
            held = root.copied.layout  # bytes made from a typed array a moment ago
        if held.dtype == read.dtype or read.dtype in _RAW:
            return
        if callee.name == "asarray" and held.library != "buffer":
            return
        if memory not in SHARING and self.run.fingerprint(source.layout) != self.run.fingerprint(
            read
        ):
            return
        if held.library == "python" or (held.dtype in _RAW and source.type != "array"):
            return
        if not held.dtype or not held.dtype.isalnum() or callee[:2] not in _READS_RAW_BYTES:
            return
        given = "dtype" in operation.keywords or len(operation.arguments) > 1
        same_width = held.itemsize == read.itemsize
        if (
            given
            and callee.name == "frombuffer"
            and (source.type != "array" or same_width or held.dtype in _RAW)
        ):
            return  # asking frombuffer for a dtype is how one reinterprets on purpose
        site, data = operation.site, source.site.code
        module = edits.module_name(site, callee.package)
        code = f"{module}.frombuffer({data}, dtype={module}.{held.dtype})"
        if given:
            code += (
                f".to({module}.{read.dtype})"
                if callee.package == "torch"
                else f".astype({module}.{read.dtype})"
            )
        note = f"{held.size:,} {held.dtype} values became {read.size:,} {read.dtype} values"
        message = f"the {held.dtype} bytes of `{source.text}` were read as {read.dtype}"
        fix = edits.replace(site, code)
        if not given and held is source.layout:  # NumPy follows whatever type the buffer has
            code = f"{edits.module_name(site, 'numpy')}.asarray({data})"
            code = f"{module}.from_numpy({code})" if callee.package == "torch" else code
            fix = edits.replace(site, code)
        self.report(site, message, [at(site, "converted", note, self.run.stack())], fix)
