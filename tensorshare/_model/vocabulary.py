"""What the array libraries' own callables are for, by the name of the callable object.

These lists say whether a call is a conversion, a write or a look at metadata. They never say
whether it shares or copies: that is measured.
"""

from __future__ import annotations

import functools
import re
from itertools import pairwise

from .callee import Callee


def listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARRAY_PACKAGES = listed("torch numpy jax jaxlib tensorflow pandas pyarrow PIL buffer arrow pillow")
ARRAY_PACKAGES |= {"cupy"}
CASTS = listed("float double half bfloat16 long int short char byte bool cfloat cdouble")
DTYPE_CALLS = CASTS | listed("astype type type_as cast")
DEVICE_CALLS = listed("cpu cuda xpu mps device_put")
LAYOUT_CALLS = listed("contiguous ascontiguousarray asfortranarray")
RESHAPES = listed("reshape reshape_as flatten ravel unflatten")
ALWAYS_COPIES = listed("clone copy deepcopy tensor new_tensor tolist tobytes repeat tile")
JOINS = listed("stack cat concat concatenate vstack hstack dstack column_stack")
GATHERS = listed("index_select take gather masked_select take_along_axis take_along_dim compress")
_CUTTING = listed("detach item tolist numpy tensor new_tensor as_tensor asarray Variable Parameter")
DISCRETE = listed(
    "argmax argmin argsort topk max min sort multinomial long int short char byte bool"
)
TAKE_AN_ARGUMENT = listed("new_tensor new")
NO_DATA_KEYWORDS = listed("index indices mask condition repeats reps shape size shifts like out")
_BUILTIN_FLOAT = ("float", "builtins")
CONVERSIONS = (
    DTYPE_CALLS | DEVICE_CALLS | LAYOUT_CALLS | RESHAPES | ALWAYS_COPIES | JOINS | GATHERS
) | listed(
    """to array asarray asanyarray as_tensor from_numpy frombuffer from_dlpack fromarray numpy
    detach view Parameter Variable require flip roll pin_memory to_dense to_sparse coalesce
    resolve_conj resolve_neg repeat_interleave fromiter convert_to_tensor constant identity
    read_value device_get to_numpy to_pandas from_pandas to_pylist DataFrame Series table
    chunked_array atleast_1d atleast_2d atleast_3d squeeze unsqueeze expand_dims transpose permute
    matrix masked_array item frombytes new"""
)
# Other packages have these names too, for other things.
_OWN_CONVERSIONS = {
    "cupy": listed("get asnumpy"),
    "numba": listed("to_device copy_to_host as_cuda_array"),
}
BUILTIN_CONVERSIONS = listed("bytes bytearray memoryview list tuple float int array copy deepcopy")
PLAIN_PACKAGES = listed("builtins copy array")
CONTAINER_HOMES = listed("builtins collections queue")

METADATA = listed(
    """dtype device flags base strides itemsize nbytes size dim ndimension numel nelement stride
    storage_offset data_ptr const_data_ptr
    element_size untyped_storage storage get_device buffer_info shares_memory may_share_memory
    shape ndim result_type iscomplexobj isscalar register_buffer register_parameter register_hook
    add_module register_module
    retain_grad new setflags len id type isinstance hasattr getattr setattr callable zip enumerate
    iter reversed getrefcount ref hash record_stream"""
)
# Their trailing underscore changes the tensor's description and no element.
METADATA_IN_PLACE = listed(
    """requires_grad_ detach_ share_memory_ resize_ resize_as_ set_ squeeze_ unsqueeze_ t_
    transpose_ swapaxes_ swapdims_ as_strided_ rename_ _coalesced_"""
)
IN_PLACE_OPERATORS = listed(
    "iadd isub imul itruediv ifloordiv imod ipow imatmul iand ior ixor ilshift irshift setitem"
)
OPERATORS = listed("add sub mul truediv floordiv mod pow matmul and or xor eq ne")
MOVERS = listed("resize resize_ resize_as_ share_memory_ set_")
UPDATERS = listed("sort partition shuffle at")
FILLERS = listed(
    """copy_ fill_ zero_ uniform_ normal_ random_ bernoulli_ exponential_ zeros_ ones_ constant_
    eye_ xavier_uniform_ xavier_normal_ kaiming_uniform_ kaiming_normal_ trunc_normal_ orthogonal_
    index_copy_ index_fill_ index_put_ scatter_ put_ fill_diagonal_ _foreach_copy_ _foreach_zero_
    fill put copyto fill_diagonal put_along_axis readinto recv_into"""
)
GATHERING_WRITERS = listed(
    """index_copy_ index_fill_ index_put_ scatter_ put_ put put_along_axis fill_diagonal
    fill_diagonal_ at setitem __setitem__ setfield itemset index_add_ index_reduce_ scatter_add_
    scatter_reduce_"""
)
MASKED_WRITERS = listed("masked_fill_ masked_scatter_ putmask place")
# These promise a view, and give the same elements in the same order, as a call that may copy does.
# For torch its schemas say so, and NumPy's other views show by their layout.
ALWAYS_VIEWS = listed(
    """view squeeze expand_dims broadcast_to as_strided sliding_window_view memoryview split
    array_split hsplit vsplit dsplit unstack transpose swapaxes moveaxis rollaxis permute_dims
    matrix_transpose flip flipud fliplr rot90 einsum"""
)
LISTINGS = listed(
    """parameters named_parameters buffers named_buffers state_dict children named_children modules
    named_modules train eval requires_grad_"""
)
# A module's methods that change it, and give it back.
SETTINGS = CASTS | DEVICE_CALLS | listed("to train eval requires_grad_")
SAME_ELEMENTS = listed("data T real imag")  # attributes that are views
INDEXERS = listed("loc iloc at iat flat")  # attributes that are there to be subscripted
ENDERS = listed("close release clear")
# These of torch's are given running statistics in order to update them.
NORMALISERS = listed("batch_norm native_batch_norm instance_norm")
ACCUMULATORS = listed(
    """Add Sub add_ sub_ addcmul_ addcdiv_ lerp_ index_add_ at _foreach_add_ _foreach_sub_
    _foreach_addcmul_ _foreach_addcdiv_ _foreach_lerp_ _foreach_maximum_"""
)
OUTPUTS = listed("out output dst")  # parameters that are there to be written
UNFILLED = listed("empty empty_like new_empty empty_strided new_empty_strided empty_permuted")
BLANKS = UNFILLED | listed("zeros zeros_like new_zeros ones full ones_like full_like")
TAKERS = listed("get get_nowait pop popleft")
COPIERS = listed("copy_ copyto load_state_dict set_weights set_ _foreach_copy_")
KEEPING_FUNCTIONS = listed("heappush heappushpop heapreplace insort insort_left insort_right")
KEEPERS = KEEPING_FUNCTIONS | listed(
    "append appendleft insert extend extendleft update add setdefault put put_nowait"
)
SPREADERS = listed("extend extendleft update")


@functools.lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """As they are written in `snake_case` or `camelCase`."""
    return tuple(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def says_in_place(name: str) -> bool:
    parts = words_of(name)
    return "inplace" in parts or ("in", "place") in pairwise(parts)


@functools.lru_cache(maxsize=4096)
def permitting_value(option: str) -> bool | None:
    """The value with which an option allows a change to an input: `inplace=True`, `copy=False`."""
    first = words_of(option)[:1]
    if first == ("copy",):
        return False
    return True if first == ("overwrite",) or says_in_place(option) else None


def permits_writing(option: str, value: object) -> bool:
    return value is not None and permitting_value(option) is value


def is_legacy_constructor(callee: Callee | None) -> bool:
    return bool(
        callee
        and callee.package == "torch"
        and callee.is_class
        and callee.name.endswith("Tensor")
        and callee.module in ("torch", "torch.cuda")
    )


def may_cut(callee: Callee) -> bool:
    takes_a_number = callee.package == "math" or callee[:2] == _BUILTIN_FLOAT
    return takes_a_number or callee.name in _CUTTING or is_legacy_constructor(callee)


@functools.lru_cache(maxsize=4096)
def is_conversion(callee: Callee) -> bool:
    if callee.package in PLAIN_PACKAGES:
        return callee.name in BUILTIN_CONVERSIONS
    if callee.name in _OWN_CONVERSIONS.get(callee.package, ()):
        return True
    return callee.package in ARRAY_PACKAGES and (
        callee.name in CONVERSIONS or is_legacy_constructor(callee)
    )


@functools.lru_cache(maxsize=4096)
def is_metadata(callee: Callee) -> bool:
    if callee.package not in ARRAY_PACKAGES and callee.package not in ("builtins", "sys"):
        return callee.package == "tensorshare"
    name = callee.name
    if name == "type" and callee.package == "torch":
        return False
    return (
        name in METADATA
        or name in METADATA_IN_PLACE
        or name.startswith(("is_", "new_"))
        or name.endswith("_like")
    ) and name != "new_tensor"
