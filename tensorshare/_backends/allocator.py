"""What torch's allocator of GPU memory has done."""

from __future__ import annotations

from typing import Any

import torch

from .._model.faults import suppressed
from .base import inherits

_SHARED_POOL = (0, 0)


def is_native() -> bool:
    """Any other allocator keeps an order of its own when it hands memory out again."""
    return torch.cuda.get_allocator_backend() == "native"


def releases(device: int) -> int:
    """How often it has given memory back to the driver."""
    return torch._C._cuda_memoryStats(device)["num_device_free"] if is_native() else 0


def private_pools() -> list[range]:
    """The addresses that stay reserved for CUDA graphs, whether or not a tensor has them."""
    if not is_native():
        return [range(1 << 63)]  # any may
    segments = (s for s in torch.cuda.memory_snapshot() if s["segment_pool_id"] != _SHARED_POOL)
    return [range(one["address"], one["address"] + one["total_size"]) for one in segments]


def storage_of(tensor: object) -> Any:
    """None for anything but a tensor with memory of its own."""
    if inherits(type(tensor), torch._C.TensorBase):
        with suppressed(RuntimeError, NotImplementedError), torch._C.DisableTorchFunction():
            if torch._C._data_address(tensor):
                return torch._C.TensorBase.untyped_storage(tensor)
    return None


def owns(storage: Any) -> bool:
    return storage.device.type == "cuda" and storage.resizable()


def is_capturing() -> bool:
    """This thread's current stream."""
    return torch._C._cuda_isCurrentStreamCapturing()


def is_in_backward() -> bool:
    return torch._C._current_graph_task_id() != -1
