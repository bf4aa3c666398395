"""Pillow images. `__array_interface__` is no use here: it returns a fresh copy."""

from __future__ import annotations

from typing import Any

from PIL import Image, ImageMode

from .._analysis.layout import Layout, Trait
from .base import Backend, inherits
from .passive import attribute

_KINDS = {"u": "uint", "i": "int", "f": "float"}


class Pillow(Backend):
    def claims(self, cls: type) -> bool:
        return inherits(cls, Image.Image)

    def layout(self, obj: Any) -> Layout:
        mode, (width, height) = ImageMode.getmode(attribute(obj, "_mode")), attribute(obj, "_size")
        kind, itemsize = _KINDS.get(mode.typestr[1]), int(mode.typestr[2:])
        bands = (len(mode.bands),) if len(mode.bands) > 1 else ()
        dtype = f"{kind}{8 * itemsize}" if kind else "bool"
        layout = Layout("Image", "pillow", "cpu", dtype, (height, width, *bands), None, itemsize)
        # Pillow marks an image read-only when it lies over somebody else's buffer.
        mapped = attribute(obj, "_readonly", None) or attribute(obj, "readonly", None) == 1
        layout.writable = not mapped
        if mapped and attribute(obj, "_im", None) is not None:
            layout.opaque = "the image lies over another buffer, and Pillow shows no address"
        else:
            layout.trait = Trait.PRIVATE
        return layout


BACKEND = Pillow()
