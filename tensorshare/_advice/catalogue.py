"""The rows and columns of the matrix. No verdict is written here."""

from __future__ import annotations

from typing import NamedTuple


class Api(NamedTuple):
    code: str
    library: str
    standard: bool = False  # part of the Python Array API standard


class SourceKind(NamedTuple):
    name: str
    code: str
    about: str
    library: str = "numpy"


def _apis(library: str, *codes: str) -> list[Api]:
    """A leading star marks a call of the standard."""
    return [Api(code.lstrip("*"), library, code[0] == "*") for code in codes]


APIS = (
    *_apis(
        "torch",
        "torch.tensor(x)",
        "torch.Tensor(x)",
        "torch.as_tensor(x)",
        "*torch.asarray(x)",
        "*torch.asarray(x, copy=True)",
        "*torch.asarray(x, copy=False)",
        "torch.asarray(x, requires_grad=True)",
        "torch.asarray(x, requires_grad=False)",
        "torch.from_numpy(x)",
        "torch.frombuffer(x, dtype=torch.float32)",
        "*torch.from_dlpack(x)",
        "torch.nn.Parameter(x)",
        "torch.autograd.Variable(x)",
        "x.clone()",
        "x.detach()",
        "x.data",
        "x.to(torch.float32)",
        "x.to(torch.float64)",
        "x.numpy()",
        "x.contiguous()",
        "x.view(-1)",
        "x.reshape(-1)",
    ),
    *_apis(
        "numpy",
        "np.array(x)",
        "*np.asarray(x)",
        "*np.asarray(x, copy=True)",
        "*np.asarray(x, copy=False)",
        "np.ascontiguousarray(x)",
        "np.frombuffer(x, np.float32)",
        "*np.from_dlpack(x)",
        "*np.reshape(x, -1)",
        "x.astype(np.float32)",
        "x.astype(np.float32, copy=False)",
        "x.copy()",
        "x.view()",
        "x.ravel()",
        "x.flatten()",
        "copy.copy(x)",
        "copy.deepcopy(x)",
    ),
    *_apis(
        "tensorflow",
        "tf.convert_to_tensor(x)",
        "tf.constant(x)",
        "tf.Variable(x)",
        "tf.identity(x)",
        "tf.experimental.dlpack.from_dlpack(x.__dlpack__())",
    ),
    *_apis("jax", "*jnp.asarray(x)", "jnp.array(x)", "jax.device_put(x)", "*jnp.from_dlpack(x)"),
    *_apis(
        "pandas",
        "pd.DataFrame(x)",
        "pd.DataFrame(x, copy=False)",
        "x.to_numpy()",
        "x.to_numpy(copy=True)",
    ),
    *_apis("arrow", "pa.array(x)", "pa.Tensor.from_numpy(x)", "pa.py_buffer(x)"),
    *_apis("pillow", "Image.fromarray(x)"),
)

_NUMBERS = "np.arange(1, 13, dtype=np.float32)"
_GRID = f"{_NUMBERS}.reshape(3, 4)"
_TENSOR = "torch.arange(1.0, 13.0).reshape(3, 4).clone()"
SOURCES = (
    SourceKind("list", f"{_GRID}.tolist()", "nested list of floats"),
    SourceKind("array", "array.array('f', range(1, 13))", "array.array of float32"),
    SourceKind("bytes", f"{_NUMBERS}.tobytes()", "bytes"),
    SourceKind("numpy", _GRID, "contiguous float32 array"),
    SourceKind("transposed", f"{_GRID}.T", "the same, transposed"),
    SourceKind("reversed", f"{_GRID}[::-1]", "the same, with a negative stride"),
    SourceKind("readonly", f"np.broadcast_to({_GRID}, (3, 4))", "the same, read-only"),
    SourceKind("float64", f"{_GRID}.astype(np.float64)", "the same, as float64"),
    SourceKind("tensor", _TENSOR, "float32 tensor", "torch"),
    SourceKind("leaf", f"{_TENSOR}.requires_grad_()", "leaf tensor that requires grad", "torch"),
    SourceKind("nonleaf", f"{_TENSOR}.requires_grad_() * 1", "tensor with a grad_fn", "torch"),
    SourceKind("tf", f"tf.constant({_GRID}) * 1", "tf.Tensor", "tensorflow"),
    SourceKind("variable", f"tf.Variable(tf.constant({_GRID}) * 1)", "tf.Variable", "tensorflow"),
    SourceKind("jax", f"jnp.asarray({_GRID}) * 1", "JAX array", "jax"),
    SourceKind("frame", f"pd.DataFrame({_GRID})", "pandas DataFrame", "pandas"),
    SourceKind("arrow", f"pa.array({_NUMBERS}.tolist(), pa.float32())", "Arrow array", "arrow"),
    SourceKind("image", f"Image.fromarray({_GRID}).copy()", "Pillow image", "pillow"),
)

CORE = ("torch", "numpy")
# For each optional library: its module, and the package that installs it.
OPTIONAL = {
    "tensorflow": ("tensorflow", "tensorflow"),
    "jax": ("jax", "jax"),
    "pandas": ("pandas", "pandas"),
    "arrow": ("pyarrow", "pyarrow"),
    "pillow": ("PIL", "pillow"),
}
