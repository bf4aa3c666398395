"""Questions to the CUDA driver about an address. No library of the program's hears of them."""

from __future__ import annotations

import ctypes
import functools
import sys
from ctypes import byref, c_int, c_size_t, c_void_p

_MEMORY_TYPE, _DEVICE_ORDINAL = 2, 9  # attributes of a pointer
_HOST_MEMORY = 1
_RELAXED = 2  # a thread in this mode may wait while another stream is being captured


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _attribute(attribute: int, address: int) -> int | None:
    """None for an address that the driver does not know."""
    value = c_int()
    has_failed = _driver().cuPointerGetAttribute(byref(value), attribute, c_void_p(address))
    return None if has_failed else value.value


def is_pinned(address: int) -> bool:
    return _attribute(_MEMORY_TYPE, address) == _HOST_MEMORY


def device_at(address: int) -> int | None:
    try:
        return _attribute(_DEVICE_ORDINAL, address)
    except OSError:  # ROCm's devices go by CUDA's name, and have another driver
        return None


def current_stream(device: int) -> int:
    """torch's, which is the default stream until torch has started CUDA."""
    torch = sys.modules.get("torch")
    is_started = torch is not None and torch.cuda.is_initialized()
    return torch._C._cuda_getCurrentRawStream(device) if torch and is_started else 0


def read(address: int, size: int) -> bytes | None:
    """Device memory, once the current stream has finished. None during a capture, or on a fault."""
    ordinal = device_at(address)
    if ordinal is None:
        return None
    driver = _driver()
    context = c_void_p()
    if driver.cuDevicePrimaryCtxRetain(byref(context), ordinal):
        return None
    mode = c_int(_RELAXED)
    driver.cuCtxPushCurrent_v2(context)
    driver.cuThreadExchangeStreamCaptureMode(byref(mode))
    try:
        return _download(driver, address, size, c_void_p(current_stream(ordinal)))
    finally:
        driver.cuThreadExchangeStreamCaptureMode(byref(mode))
        driver.cuCtxPopCurrent_v2(byref(context))
        driver.cuDevicePrimaryCtxRelease_v2(ordinal)


def _download(driver: ctypes.CDLL, address: int, size: int, stream: c_void_p) -> bytes | None:
    is_capturing = c_int()
    if driver.cuStreamIsCapturing(stream, byref(is_capturing)) or is_capturing.value:
        return None
    buffer = ctypes.create_string_buffer(size)
    if driver.cuMemcpyDtoHAsync_v2(buffer, c_void_p(address), c_size_t(size), stream):
        return None
    return None if driver.cuStreamSynchronize(stream) else buffer.raw
