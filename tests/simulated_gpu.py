"""Lets a CUDA program run on a CPU, and look to the tool as it would on a GPU.

Every tensor really lies on the host and all work ends at once, so no race shows its symptom. A
graph's replay computes nothing, and freed memory is not handed out again by stream.
"""

import contextlib
import ctypes
import importlib.util
import weakref

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from tensorshare._backends import allocator
from tensorshare._backends import torch as backend
from tensorshare._model.ordering import WaitKind
from tensorshare._system import cuda

MOVES = ("to", "cuda", "cpu")
BLOCKING = ("item", "tolist", "__bool__", "__float__", "__repr__", "__format__", "equal", "nonzero")
on_device, pinned, pooled = (weakref.WeakSet() for _ in range(3))
waiting = []  # for CUDA to start


def report(kind, event=0, stream=0):
    ring = ctypes.PyDLL(importlib.util.find_spec("tensorshare._system._wait_log").origin)
    ring.add(*map(ctypes.c_uint64, (kind, event, stream)))


class Stream:
    current = None

    def __init__(self):
        self.cuda_stream = id(self)

    def wait_event(self, event):
        event.wait(self)

    def wait_stream(self, other):
        self.wait_event(other.record_event())

    def record_event(self):
        event = Event()
        event.record(self)
        return event

    def synchronize(self):
        report(WaitKind.STREAM_DONE, stream=self.cuda_stream)

    def query(self):
        return True


class Event:
    def __init__(self):
        self.cuda_event = id(self)

    def record(self, stream=None):
        report(WaitKind.RECORD, self.cuda_event, (stream or Stream.current).cuda_stream)

    def wait(self, stream=None):
        report(WaitKind.WAIT, self.cuda_event, (stream or Stream.current).cuda_stream)

    def synchronize(self):
        report(WaitKind.EVENT_DONE, self.cuda_event)

    def query(self):
        return True


class CUDAGraph:
    is_capturing = False

    def capture_begin(self):
        CUDAGraph.is_capturing = True

    def capture_end(self):
        CUDAGraph.is_capturing = False

    def replay(self):
        pass


@contextlib.contextmanager
def stream(chosen):
    earlier, Stream.current = Stream.current, chosen
    yield
    Stream.current = earlier


@contextlib.contextmanager
def graph(captured, pool=None):
    with stream(Stream()):
        captured.capture_begin()
        yield
        captured.capture_end()


def storages_in(*values):
    tensors = (leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor))
    return [tensor.untyped_storage() for tensor in tensors if tensor.layout is torch.strided]


def spans(storages):
    return [range(one.data_ptr(), one.data_ptr() + one.nbytes()) for one in storages]


class Device(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(function, "__name__", "")
        given = storages_in(args, kwargs)
        sides = {storage in on_device for storage in given}
        if name == "pin_memory":
            result = args[0].clone()
            pinned.add(result.untyped_storage())
            return result
        goal = kwargs.pop("device", None) if name != "_parse_to" else None
        if name in MOVES:
            goal = goal or (name if name != "to" else args[1] if type(args[1]) is str else None)
        is_pinned = kwargs.pop("pin_memory", False)
        goes_to_the_device = str(goal).startswith("cuda") if goal else True in sides
        if name in MOVES and goal:
            sides.add(goes_to_the_device)
            result = args[0].clone() if len(sides) > 1 else args[0]
            is_pinned = kwargs.get("non_blocking") and not goes_to_the_device
        else:
            result = function(*args, **kwargs)
        blocks = len(sides) > 1 and name in (*MOVES, "copy_") and not kwargs.get("non_blocking")
        if blocks or (name in BLOCKING and True in sides):
            Stream.current.synchronize()
        for storage in storages_in(result):
            if storage not in given and storage not in on_device and name != "__get__":
                self._place(storage, goes_to_the_device, is_pinned)
        return result

    def _place(self, storage, is_on_the_device, is_pinned):
        if is_on_the_device:
            start()
            on_device.add(storage)
        if is_on_the_device and CUDAGraph.is_capturing:
            pooled.add(storage)
        if is_pinned:
            pinned.add(storage)


def start():
    while waiting:
        waiting.pop()()


def install():
    """For good, so only in a process of its own."""
    described = backend._with_memory

    def with_memory(tensor, *arguments):
        layout = described(tensor, *arguments)
        layout.device = "cuda:0" if tensor.untyped_storage() in on_device else "cpu"
        return layout

    backend._with_memory = with_memory
    cuda.is_pinned = lambda address: any(address in span for span in spans(pinned))
    cuda.current_stream = lambda device: Stream.current.cuda_stream
    allocator.is_native = lambda: False
    allocator.private_pools = lambda: spans(pooled)
    allocator.owns = on_device.__contains__
    allocator.is_capturing = lambda: CUDAGraph.is_capturing
    Stream.current = Stream()
    Stream.current.cuda_stream = 0
    for own in (Stream, Event, CUDAGraph, stream, graph):
        setattr(torch.cuda, own.__name__, own)
    torch.cuda.current_stream = lambda: Stream.current
    torch.cuda.synchronize = lambda: report(WaitKind.DEVICE_DONE)
    torch.Tensor.record_stream = lambda tensor, stream: None
    torch.cuda._sleep = lambda cycles: None
    torch.cuda._lazy_call = lambda action, **options: waiting.append(action)
    torch.cuda.init = start
    Device().__enter__()
