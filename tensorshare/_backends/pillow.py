"""Pillow images. `__array_interface__` is no use here: it returns a fresh copy."""

from __future__ import annotations

from typing import Any

from PIL import Image, ImageMode

from .._model.layout import Layout, Trait
from .base import Backend, inherits
from .passive import attribute

_KINDS = {"u": "uint", "i": "int", "f": "float"}


def _field(image: object, name: str) -> Any:
    """Each has moved behind a property, and gained an underscore, in some version."""
    return attribute(image, f"_{name}", None) or attribute(image, name, None)


class Pillow(Backend):
    def claims(self, cls: type) -> bool:
        return inherits(cls, Image.Image)

    def layout(self, obj: Any) -> Layout:
        mode = ImageMode.getmode(_field(obj, "mode"))
        width, height = _field(obj, "size")
        kind, itemsize = _KINDS.get(mode.typestr[1]), int(mode.typestr[2:])
        bands = (len(mode.bands),) if len(mode.bands) > 1 else ()
        dtype = f"{kind}{8 * itemsize}" if kind else "bool"
        layout = Layout("Image", "pillow", "cpu", dtype, (height, width, *bands), None, itemsize)
        # Pillow marks an image read-only when it lies over somebody else's buffer.
        mapped = bool(_field(obj, "readonly"))
        layout.writable = not mapped
        if mapped and _field(obj, "im") is not None:
            layout.opaque = "the image lies over another buffer, and Pillow shows no address"
        else:
            layout.trait = Trait.PRIVATE
        return layout


BACKEND = Pillow()
