"""Ways from a source to each library. Any may fail or give the wrong thing; trials decide.

A route is a list of steps, each written in `{x}`, so that every step's copy can be measured.
"""

from __future__ import annotations

from .._model.layout import Layout
from .stand_ins import TYPE_CODES

Steps = tuple[str, ...]

_FROM_NUMPY = "torch.from_numpy({x})"
_FROM_BUFFER = "torch.frombuffer({x}, dtype=torch.{dtype})"
_TO_NUMPY: tuple[Steps, ...] = (
    ("np.asarray({x}, dtype=np.{dtype})",),
    ("np.array({x}, dtype=np.{dtype})",),
    ("np.ascontiguousarray({x}, dtype=np.{dtype})",),
    ("{x}.numpy()",),
    ("{x}.detach()", "{x}.numpy()"),
    ("{x}.detach()", "{x}.cpu()", "{x}.numpy()", "{x}.astype(np.{dtype})"),
    ("{x}.to_numpy()",),
    ("{x}.copy()",),
    ("np.frombuffer({x}, dtype=np.{dtype})",),
)
_TO_TORCH: tuple[Steps, ...] = (
    ("torch.tensor({x}, dtype=torch.{dtype})",),
    ("torch.as_tensor({x}, dtype=torch.{dtype})",),
    (_FROM_NUMPY,),
    (_FROM_NUMPY, "{x}.to(torch.{dtype}, copy=True)"),
    ("np.asarray({x}, dtype=np.{dtype})", _FROM_NUMPY),
    ("np.array({x}, dtype=np.{dtype})", _FROM_NUMPY),
    (_FROM_BUFFER,),
    ("{x}.to(torch.{dtype})",),
    ("{x}.to(torch.{dtype}, copy=True)",),
    ("{x}.clone()",),
    ("{x}.detach()",),
    ("{x}.detach()", "{x}.to(torch.{dtype}, copy=True)"),
    ("torch.stack({x})",),
)
_TO_OTHERS: dict[str, tuple[str, ...]] = {
    "jax": (
        "jnp.asarray({x}, dtype=jnp.{dtype})",
        "jnp.array({x}, dtype=jnp.{dtype})",
        "jnp.from_dlpack({x})",
    ),
    "tensorflow": (
        "tf.convert_to_tensor({x}, dtype=tf.{dtype})",
        "tf.experimental.dlpack.from_dlpack({x}.__dlpack__())",
    ),
    "pandas": (
        "pd.DataFrame({x}, copy=False)",
        "pd.DataFrame({x}, copy=True)",
        "pd.Series({x}, copy=False)",
        "pd.Series({x}, copy=True)",
    ),
    "arrow": ("pa.array({x})",),
    "python": ("{x}.tolist()",),
}
_INTO: tuple[Steps, ...] = (
    ("{into}[...] = {x}",),
    ("{into}.copy_({x})",),
    ("{into}.numpy()[...] = {x}",),
)


def _flat(source: Layout) -> str:
    flat = "{x}"
    for _ in (source.shape or ())[1:]:
        flat = f"itertools.chain.from_iterable({flat})"
    return flat


def _packed(source: Layout, dtype: str, target: str) -> list[Steps]:
    """Routes for a list, which name its length and so fit only lists of this shape."""
    if source.library != "python" or dtype not in TYPE_CODES or source.dtype is None:
        return []
    flat, code, count = _flat(source), TYPE_CODES[dtype], source.size
    shaped: Steps = (f"{{x}}.reshape({source.shape})",) if len(source.shape or ()) > 1 else ()
    wrap = _FROM_BUFFER if target == "torch" else "np.frombuffer({x}, dtype=np.{dtype})"
    return [
        (
            f"np.fromiter({flat}, np.{dtype}, {count})",
            *shaped,
            *[_FROM_NUMPY] * (target == "torch"),
        ),
        (f"array.array({code!r}, {flat})", wrap, *shaped),
        (f"struct.pack('{count}{code}', *{flat})", "bytearray({x})", wrap, *shaped),
        (
            f"struct.pack('{count}{code}', *{flat})",
            "bytearray({x})",
            f"np.ndarray({source.shape}, {code!r}, {{x}})",
            *[_FROM_NUMPY] * (target == "torch"),
        ),
    ]


def routes_to(target: str, source: Layout, dtype: str, *, any_shape: bool = False) -> list[Steps]:
    if target in ("torch", "numpy"):
        general = list(_TO_TORCH if target == "torch" else _TO_NUMPY)
        return general + ([] if any_shape else _packed(source, dtype, target))
    lasts = _TO_OTHERS[target]
    firsts: tuple[Steps, ...] = ((), _TO_NUMPY[0], _TO_NUMPY[1], _TO_NUMPY[4])
    # DLPack consumers can abort on strides that they do not support.
    return [
        (*f, last) for f in firsts for last in lasts if source.contiguous or "dlpack" not in last
    ]


def routes_into(into: Layout, source: Layout, *, any_shape: bool = False) -> list[Steps]:
    dtype, library = into.dtype or "", "torch" if into.library == "torch" else "numpy"
    made = routes_to(library, source, dtype, any_shape=any_shape)
    routes = [*_INTO, *((*steps, _INTO[library == "torch"][0]) for steps in made)]
    if source.library == "python" and dtype in TYPE_CODES and not any_shape and into.contiguous:
        buffer = "{into}.numpy()" if library == "torch" else "{into}"
        layout = f"'{source.size}{TYPE_CODES[dtype]}'"
        routes.append((f"struct.pack_into({layout}, {buffer}, 0, *{_flat(source)})",))
    return routes


def spelt(steps: Steps, dtype: str, x: str = "x", into: str = "into") -> str:
    for step in steps:
        x = step.format(x=x, into=into, dtype=dtype)
    return x
