"""Which allocation a value lies in, and whether that is still alive.

An id or an address says nothing, since a dead array's goes to the next one. So each block has a
**witness** that ends with its owner. For a torch storage, a model or an array over borrowed memory
it is a weak reference. An array that owns its data must not have one, or `resize` raises. But it
holds a capsule that tells NumPy how to free that data, and releases the capsule when it dies. The
array is given an equal capsule of its own, its **mark**, and lives while that has a second holder.
"""

from __future__ import annotations

import struct
import weakref
from typing import Any

from .peeking import array_flags, data_pointer, data_pointer_at, field, identity, mark
from .records import (
    CONTAINER,
    FOREIGN,
    MODEL,
    NDARRAY,
    NO_BLOCK,
    NUMBER,
    PLAIN,
    TENSOR,
    Block,
    Slot,
)

MAX_BLOCKS = 16384  # that are alive
FIRST_SWEEP = 256
IS_DENSE = 0x3  # NumPy's flags
OWNS_DATA = 0x4
WORD = struct.calcsize("P")
WEAK = weakref.ref


class Memory:
    """`analysis` has the methods that `observer.py` lists."""

    def __init__(self, analysis: Any) -> None:
        self.analysis = analysis
        self.blocks: dict[int, Block] = {}  # by the id of the owner
        self.kinds: dict[int, int] = {}  # by the id of a class, since hashing can run a metaclass
        self.latest: Block = NO_BLOCK
        self.latest_model: Block = NO_BLOCK
        self.sweep_at: int = FIRST_SWEEP
        self.idle_at = 0  # when it was last swept, once it has overflowed
        self.dropped = 0  # blocks that may still have been of use
        self.ndarray: Any = None
        self.tensor: Any = None
        self.parameter: Any = None

    def know_numpy(self, numpy: Any) -> None:
        """Fields are read through the base class, so that no property of a subclass runs."""
        if numpy.ndarray.__weakrefoffset__ != object.__basicsize__ + 7 * WORD:
            self.analysis.failed(RuntimeError("this NumPy lays its arrays out in an unknown way"))
            return
        self.base = numpy.ndarray.base
        self.shape = numpy.ndarray.shape
        self.strides = numpy.ndarray.strides
        self.itemsize = numpy.ndarray.itemsize
        self.nbytes = numpy.ndarray.nbytes
        self.ndim = numpy.ndarray.ndim
        self.dtype = numpy.ndarray.dtype
        self.ndarray = numpy.ndarray

    def know_torch(self, torch: Any) -> None:
        self.storage_address = torch._C._data_address  # which no mode or hook can see
        self.storage_of = torch._C.TensorBase.untyped_storage
        self.offset_of = torch._C.TensorBase.storage_offset
        self.tensor_base = torch._C.TensorBase
        self.strided = torch.strided
        self.is_overridden = torch._C._has_torch_function_unary
        self.no_overrides = torch._C.DisableTorchFunction
        self.is_grad_enabled = torch.is_grad_enabled
        self.tensor = torch.Tensor
        self.parameter = torch.nn.Parameter

    def forget(self) -> None:
        blocks = self.blocks
        self.blocks = {}
        self.sweep_at = FIRST_SWEEP
        self.idle_at = 0
        NO_BLOCK.clear()
        block: Block
        for block in list(blocks.values()):
            block.forget()

    def kind_of(self, obj: object, slot: Slot | None = None) -> int:
        """A probe mostly meets one class, so it saves a search to say which this is at."""
        cls: Any = type(obj)
        if cls is self.ndarray:
            return NDARRAY
        if cls is int or cls is float:
            return NUMBER
        if cls is self.tensor or cls is self.parameter:
            return TENSOR
        if cls is str or cls is bool or cls is slice or obj is None:
            return PLAIN
        if cls is tuple or cls is list or cls is dict:
            return CONTAINER
        if slot is not None and slot.last_class is not None and slot.last_class() is cls:
            return slot.last_kind
        kind: int = self.kinds.get(identity(cls)) or self.analysis.kind_of(obj)
        if slot is not None:
            slot.last_class = WEAK(cls)
            slot.last_kind = kind
        return kind

    def block_of(self, obj: object, kind: int) -> Block:
        """A block with no root is one that has not been met before."""
        if kind == NDARRAY:
            block = self.of_array(obj)
        elif kind == TENSOR:
            block = self.of_tensor(obj)
        elif kind == MODEL:
            block = self.known(obj) or self.of_model(obj)
        else:
            block = self.of_foreign(obj)
        if block.within is not None and block.within.is_alive():
            block = block.within
        self.latest = block
        if kind == MODEL:
            self.latest_model = block
        return block

    def is_in_latest(self, obj: object, kind: int) -> bool:
        """A quick way for a view of the NumPy array that was just met."""
        if kind < TENSOR or not self.latest.is_marked:
            return False
        address: int = data_pointer(obj) if kind == NDARRAY else self.tensor_address(obj)
        return self.lends(self.latest, address)

    def known(self, owner: object) -> Block | None:
        block: Block | None = self.blocks.get(identity(owner))
        return block if block is not None and block.is_alive() else None

    def of_array(self, array: object) -> Block:
        while not array_flags(array) & OWNS_DATA:
            base = field(self.base, array)
            kind = self.kind_of(base)
            if kind == TENSOR:
                return self.of_tensor(base)
            if kind != NDARRAY:
                break
            array = base
        block = self.known(array)
        if block is not None:
            block.address = data_pointer(array)
            return block
        flags = array_flags(array)
        size: int = field(self.nbytes, array) if flags & IS_DENSE else 1
        block = self.new(array, NDARRAY, data_pointer(array), size, not flags & OWNS_DATA)
        block.witness = mark(array) if flags & OWNS_DATA else None
        block.is_marked = block.witness is not None
        if not block.is_marked:
            block.witness = WEAK(array)
        return block

    def asked(self, method: Any, tensor: object) -> Any:
        """So that neither a subclass nor a mode hears of it."""
        if not self.is_overridden(tensor):
            return method(tensor)
        with self.no_overrides():
            return method(tensor)

    def tensor_traits(self, tensor: object) -> object:
        """What may decide whether a conversion copies it."""
        base = self.tensor_base
        is_dense = field(base.layout, tensor) is self.strided and base.is_contiguous(tensor)
        takes_gradients = field(base.requires_grad, tensor)
        return field(base.dtype, tensor), base.dim(tensor), is_dense, takes_gradients

    def tensor_address(self, tensor: object) -> int:
        try:
            return self.storage_address(tensor)
        except RuntimeError:  # sparse, or wrapped by a transform
            return 0

    def of_tensor(self, tensor: object) -> Block:
        address = self.tensor_address(tensor)
        if not address:
            return NO_BLOCK
        storage = self.asked(self.storage_of, tensor)
        block = self.known(storage)
        if block is None:
            block = self.new(storage, TENSOR, address, storage.nbytes(), not storage.resizable())
            block.witness = WEAK(storage)
        block.address = address
        return block

    def of_model(self, model: object) -> Block:
        """A shallow copy of a model has the very tables of its parameters."""
        latest = self.latest_model
        block = self.new(model, MODEL, 0, 0, False)
        block.witness = WEAK(model)
        if latest.is_alive():
            if self.analysis.has_tables_of(model, latest.witness()):
                block.within = latest
        return block

    def of_foreign(self, obj: object) -> Block:
        owner, address, size = self.analysis.owner_of(obj)
        if self.kind_of(owner) >= TENSOR:
            return self.block_of(owner, self.kind_of(owner))
        if not address:
            return NO_BLOCK
        block: Block | None = self.known(owner)
        if block is not None and block.witness is None and not block.is_lent():
            block = block if block.address == address else None  # nothing else shows that it lives
        if block is None:
            can_be_weak = type(owner).__weakrefoffset__ != 0
            block = self.new(owner, FOREIGN, address, size, can_be_weak)
            block.witness = WEAK(owner) if can_be_weak else None  # as `bytes` and `bytearray`
        return block

    def new(self, owner: object, kind: int, address: int, size: int, may_borrow: bool) -> Block:
        if len(self.blocks) >= self.sweep_at:
            self.sweep()
        block: Block = Block.__new__(Block)
        block.kind = kind
        block.address = address
        block.size = size
        if may_borrow:
            block.within = self.lender_at(address)
        if block.within is not None:
            block.within.borrower = block
        block.owner = identity(owner)
        dead: Block | None = self.blocks.get(block.owner)
        self.blocks[block.owner] = block
        if dead is not None:
            dead.forget()
        return block

    def lender_at(self, address: int) -> Block | None:
        """Two living owners with one address have one memory. Mostly it was met a moment ago."""
        if self.lends(self.latest, address):
            return self.latest
        block: Block
        for block in list(self.blocks.values()):
            if block.witness is not None and self.lends(block, address):
                return block
        return None

    def lends(self, block: Block, address: int) -> bool:
        if not block.address <= address < block.address + block.size:
            return False
        if block.within is not None or not block.is_alive():
            return False
        if block.kind == NDARRAY:  # it may have been resized
            return data_pointer_at(block.owner) == block.address
        return block.kind != TENSOR or block.witness().nbytes() == block.size

    def sweep(self) -> None:
        """Drop the dead, and if too many are left, the half that was used longest ago.

        A program that has come to that is filling a container with more than can be followed. From
        then on an item that was never written is dropped as soon as it has been left alone.
        """
        living: list[Block] = []
        block: Block
        for block in list(self.blocks.values()):
            is_idle = block.kept is not None and block.log is None and block.touched < self.idle_at
            if block.is_alive() and not (is_idle and self.dropped):
                living.append(block)
            else:
                block.forget()
        oldest: int = 0
        if len(living) >= MAX_BLOCKS:
            oldest = sorted([block.touched for block in living])[len(living) // 2]
        if oldest or self.idle_at:
            self.idle_at = self.latest.touched
        self.blocks = {}
        for block in living:
            lender: Block = block if block.within is None else block.within
            if lender.touched >= oldest:
                self.blocks[block.owner] = block
            else:
                self.dropped += block.holders > 1
                block.forget()
        self.sweep_at = len(self.blocks) + max(FIRST_SWEEP, len(self.blocks) // 2)
