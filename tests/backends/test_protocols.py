"""Devices and interchange protocols, from descriptions made as their specifications give them."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest

from tensorshare import compare
from tensorshare._backends import dlpack
from tensorshare._model.layout import Layout
from tensorshare._model.verdicts import memory_verdict

new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
VERSIONED = b"dltensor_versioned"


class Producer:
    def __init__(self, device=1, code=2, bits=32, flags=0):
        self.shape = (ctypes.c_int64 * 1)(4)
        tensor = dlpack.Tensor(4096, device, 1, 1, code, bits, 1, self.shape, None, 0)
        self.managed = dlpack.Versioned(1, 0, None, None, flags, tensor)

    def __dlpack_device__(self):
        return self.managed.tensor.device_type, 1

    def __dlpack__(self, *, max_version, stream=None):
        assert (stream == -1) == (self.managed.tensor.device_type in (2, 10))
        return new_capsule(ctypes.addressof(self.managed), VERSIONED, None)


def layout(obj):
    return compare(obj, obj).source


def on(device, allocation, offset=0):
    return Layout(
        "T", "torch", device, "uint8", (4096,), (1,), 1, allocation + offset, allocation, 8192
    )


@pytest.mark.parametrize(
    ("kind", "device"), [(1, "cpu"), (2, "cuda:1"), (10, "cuda:1"), (14, "xpu:1")]
)
def test_dlpack_devices_have_torchs_names(kind, device):
    assert layout(Producer(device=kind)).device == device


@pytest.mark.parametrize(
    ("code", "dtype"), [(6, "bool"), (10, "float8_e4m3fn"), (12, "float8_e5m2")]
)
def test_dlpack_types_of_one_byte(code, dtype):
    found = layout(Producer(code=code, bits=8))
    assert (found.dtype, found.bytes) == (dtype, 4)


def test_dlpack_flags_and_packed_types():
    assert [layout(Producer(flags=flags)).writable for flags in (0, 1)] == [True, False]
    for opaque in (Producer(flags=2), Producer(code=17, bits=4)):
        assert compare(opaque, Producer()).memory == "unknown"


def test_handles_that_are_near_each_other_are_not_shared():
    assert memory_verdict(on("mps:0", 1000), on("mps:0", 1064)) == "copied"
    assert memory_verdict(on("mps:0", 1000), on("mps:0", 1000, 64)) == "shared"
    assert memory_verdict(on("cuda:0", 1000), on("cuda:0", 1064)) == "shared"


def test_the_cuda_array_interface_may_be_on_any_device():
    class OnSomeDevice:
        @property
        def __cuda_array_interface__(self):
            return {"shape": (4,), "typestr": "<f4", "data": (4096, False), "version": 3}

    found = layout(OnSomeDevice())
    assert found.device == "cuda"
    assert memory_verdict(on("cuda:3", 4096), found) == "shared"
    assert memory_verdict(replace(on("cuda:3", 4096), device="cpu"), found) == "copied"


def test_the_array_interface_counts_characters():
    words = np.array(["abcd", "efgh"])

    class Words:
        __array_interface__ = words.__array_interface__

    assert layout(Words()).bytes == words.nbytes == 32
    assert compare(words[1:], Words()).memory == "shared"
