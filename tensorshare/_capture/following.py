"""Follows every array through every statement, and calls the analysis only for what is new.

The analysis takes about 20 µs a probe, so it inspects a sample of each statement's executions. This
module sees them all, and keeps a skeleton of what the analysis would have made of them:

1. Each allocation has a `Block`, which is found by its address.
2. Each name, parameter, attribute, keep and return makes a `Step`, whose parent is the step that
   the array came from. So the references to one allocation form a tree.
3. A write to memory that has a second holder makes a `Stroke`.
4. A read compares its step with the strokes that it has not met. A stroke from another branch of
   the tree is a divergence. Its shape is the sites of the write, the read and the forks between
   them. The analysis is told of the first few of each shape, and of ever fewer after that.

When the analysis meets an array, `replaying.py` turns the steps and strokes that it did not inspect
into its own records. It decides what they mean; nothing here does.
"""

from __future__ import annotations

from typing import Any

from .._model.source import Kind
from .._trace.origins import MAX_LINEAGE, Link
from .peeking import (
    data_pointer,
    field,
    frame_with,
    identity,
    is_instance,
)
from .records import Block, Cell, Run, Slot, Step, Stroke, Variable, new_step

MAX_BLOCKS = 16384
RECENT = 256  # a power of two
MAX_PLACES = 48  # of one allocation
FIRST_PLACES = 16  # these stay, and the latest
MAX_SHAPES = 200_000
MAX_STROKES = 24  # for one allocation
MAX_KEEPS = 8
MAX_BINDINGS = 8  # of one variable, in different frames
MAX_RUNS = 64  # of one statement, under way at once
MAX_DEPTH = MAX_LINEAGE - 8  # the analysis adds steps of its own
ALERT = 2000  # probes after a new kind of write, in which no read is skipped
ALWAYS_TOLD = 2  # divergences of one shape

ATTRIBUTE = int(Kind.ATTRIBUTE)

AS_NEW = int(Link.NEW)
AS_CALL = int(Link.CALL)
AS_RETURN = int(Link.RETURN)
AS_KEEP = int(Link.KEEP)

TAKES_ANYTHING = 0x04 | 0x08  # the flags of code with `*args` and `**kwargs`


class Capture:
    """The records of a whole process. `analysis` has the methods that `observer.py` lists."""

    def __init__(self, analysis: Any) -> None:
        self.analysis = analysis
        self.clock = 1  # counts probes, and so orders all evidence
        self.round = 0
        self.is_afresh = True  # this round inspects each statement as if it had never run
        self.permitted_at = 0
        self.alert_until = 0
        self.dropped = 0  # records that may still have been of use
        self.blocks: dict[int, Block] = {}
        self.recent: list[Block | None] = [None] * RECENT  # some of those, by a hash of the address
        self.variables: list[Variable] = []  # those that have a binding
        self.unpacked: dict[tuple[int, int], int] = {}  # when each attribute was unpacked into
        self.outdated: dict[int, set[int]] = {}  # by container: the items written since their keep
        self.permits: dict[int, int] = {}  # when each frame last saw an `inplace=True` or the like
        self.shapes: dict[object, int] = {}
        self.told: list[object] = []  # the shapes that the analysis has heard of in this round
        self.made: list[Step] = []  # by the probe that is being inspected
        self.ndarray: Any = None
        self.tensor: Any = None
        self.parameter: Any = None

    def know_numpy(self, numpy: Any) -> None:
        """Fields are read through the base class, so that no property of a subclass runs."""
        ndarray = numpy.ndarray
        self.base = ndarray.base
        self.shape = ndarray.shape
        self.strides = ndarray.strides
        self.itemsize = ndarray.itemsize
        self.ndarray = ndarray

    def know_torch(self, torch: Any) -> None:
        self.storage_address = torch._C._data_address  # which no mode or hook can see
        self.tensor = torch.Tensor
        self.parameter = torch.nn.Parameter

    def start_round(self, is_afresh: bool) -> None:
        self.round += 1
        self.is_afresh = is_afresh
        self.told = []
        if is_afresh:
            self.shapes = {}

    def tell_again(self) -> None:
        """What this round heard of led to a finding, so the next is to hear of it too."""
        for shape in self.told:
            self.shapes.pop(shape, None)

    def forget_memory(self) -> None:
        blocks = self.blocks
        self.blocks = {}
        self.recent = [None] * RECENT
        variables = self.variables
        self.variables = []
        self.unpacked = {}
        self.outdated = {}
        self.permits = {}
        for block in list(blocks.values()):
            block.forget()
        for variable in variables:
            variable.latest = None
            variable.others = []

    # Allocations

    def is_array(self, obj: object) -> bool:
        cls = type(obj)
        if cls is self.tensor or cls is self.parameter:
            return True
        if self.is_ndarray(obj):
            return True
        is_a_tensor = self.tensor is not None and is_instance(obj, self.tensor)
        return is_a_tensor and self.analysis.has_own_memory(cls)

    def is_ndarray(self, obj: object) -> bool:
        return self.ndarray is not None and is_instance(obj, self.ndarray)

    def address_of(self, array: object) -> int:
        """Where its allocation starts, or 0 if it has none."""
        while self.is_ndarray(array):
            base = field(self.base, array)
            if base is None or not self.is_array(base):
                return data_pointer(array)
            array = base
        try:
            return self.storage_address(array)
        except RuntimeError:  # sparse, or wrapped by a transform
            return 0

    def block_at(self, address: int) -> Block:
        return self.outermost(self.own_block_at(address))

    def outermost(self, block: Block) -> Block:
        """A tensor that was made of a NumPy view has a storage that starts where the view does."""
        view = block.within
        if view is None or view.clock < view.block.born:
            return block
        view.block.touched = self.clock
        return view.block

    def own_block_at(self, address: int) -> Block:
        """Compiled, a look in `recent` makes no object, as the key of a dictionary would."""
        position = ((address >> 4) ^ (address >> 12)) & (RECENT - 1)
        block = self.recent[position]
        if block is None or block.address != address:
            block = self.blocks.get(address) or self.new_block_at(address)
            self.recent[position] = block
        if block.witness is not None and block.witness() is None:
            block.forget()
        block.touched = self.clock
        return block

    def new_block_at(self, address: int) -> Block:
        if len(self.blocks) >= MAX_BLOCKS:
            self.drop_blocks()
        return self.blocks.setdefault(address, Block(address))

    def drop_blocks(self) -> None:
        """The half that was seen longest ago. Most of it is dead."""
        blocks = list(self.blocks.values())
        median = sorted([block.touched for block in blocks])[len(blocks) // 2]
        for block in blocks:
            if block.touched <= median:
                self.dropped += block.holders > 1
                self.blocks.pop(block.address, None)
                block.forget()
        self.recent = [None] * RECENT

    def is_current(self, step: Step | None, object_id: int) -> bool:
        """Whether a step stands for this very array, and not for a dead one."""
        if step is None or step.object_id != object_id or step.clock < step.block.born:
            return False
        return step.block.witness is None or step.block.witness() is not None

    # Steps

    def fork(self, run: Run, parent: Step, slot: Slot, link: int, object_id: int) -> Step:
        block = parent.block
        is_lost = parent.depth >= MAX_DEPTH
        step = new_step(block, block.root if is_lost else parent, slot, link, self.clock)
        step.object_id = object_id
        if is_lost:
            step.is_cut_short = True
            self.guess(step)
        elif parent.object_id == object_id:
            step.sketch = parent.sketch
        else:
            step.is_view = True
        if link != AS_CALL and link != AS_RETURN:
            block.holders += 1
        block.touched = self.clock
        self.announce(run, step)
        return step

    def announce(self, run: Run, step: Step) -> None:
        if run.is_inspected:
            step.is_inspected = True
            self.made.append(step)

    def guess(self, step: Step) -> None:
        """Earlier writes may have gone through the way that was not seen, so none counts."""
        step.is_guessed = True
        step.checked = step.clock

    def birth(self, run: Run, block: Block, slot: Slot, object_id: int, is_fresh: bool) -> Step:
        block.forget()
        block.born = self.clock
        block.is_fresh = is_fresh
        step = new_step(block, None, slot, AS_NEW, self.clock)
        step.object_id = object_id
        block.root = step
        self.announce(run, step)
        return step

    def turned_up(self, run: Run, block: Block, slot: Slot, link: int, object_id: int) -> Step:
        """An array has come by a way that was not seen."""
        root = block.root
        if root is None:
            root = self.birth(run, block, slot, object_id, False)
        step = self.fork(run, root, slot, link, object_id)
        step.sketch = None
        self.guess(step)
        block.holders += 1  # whoever gave it
        return step

    def place(self, block: Block, holder: int, name: int, object_id: int) -> Step | None:
        """An attribute by its name, or with a name of 0 a place in a container."""
        places = block.places
        if places is None:
            return None
        for step in places:
            if (
                step.holder == holder
                and step.object_id == object_id
                and name_of_place(step) == name
            ):
                if name and self.unpacked and self.unpacked.get((holder, name), 0) > step.clock:
                    return None
                take_up(step.slot)
                return step
        return None

    def put(self, holder: int, step: Step) -> None:
        """It replaces what that attribute had, or the same array in that container."""
        step.holder = holder
        places = step.block.places
        if places is None:
            step.block.places = [step]
            return
        name = name_of_place(step)
        for position in range(len(places)):
            earlier = places[position]
            if earlier.holder == holder and name_of_place(earlier) == name:
                if name or earlier.object_id == step.object_id:
                    places[position] = step
                    return
        if len(places) < MAX_PLACES:
            places.append(step)
        else:
            places[FIRST_PLACES + step.block.holders % (MAX_PLACES - FIRST_PLACES)] = step

    def bind(self, variable: Variable, frame: int, step: Step) -> None:
        step.holder = frame
        earlier = variable.latest
        variable.latest = step
        if earlier is None:
            self.variables.append(variable)
        elif earlier.holder != frame:
            others = variable.others
            if len(others) < MAX_BINDINGS:
                others.append(earlier)
            else:
                others[variable.turn] = earlier
                variable.turn = (variable.turn + 1) % MAX_BINDINGS

    def bound(self, variable: Variable, frame: int) -> Step | None:
        """A closure or a comprehension has another frame, and sees the latest binding."""
        latest = variable.latest
        if latest is None or latest.holder == frame or not frame:
            return latest
        own = None
        for step in variable.others:
            if step.holder == frame and (own is None or step.clock > own.clock):
                own = step
        return latest if own is None else own

    # Arguments

    def take_off(self, run: Run, cell: Cell, block: Block) -> None:
        below = block.passed
        if below is not None and below.height < MAX_RUNS:  # exceptions leave some behind
            cell.below = below
            cell.height = below.height + 1
        cell.began = run.clock
        cell.passed_at = self.clock
        block.passed = cell

    def land(self, cell: Cell, block: Block) -> None:
        if cell.passed_at >= block.born:
            block.passed = cell.below
        cell.below = None
        cell.landed_at = self.clock

    def argument(self, block: Block, object_id: int) -> Cell | None:
        """One array that a call passes twice is received in order."""
        found = None
        cell = block.passed
        while cell is not None:
            if cell.object_id == object_id:
                if found is not None and (cell.began != found.began or cell.is_received):
                    break
                found = cell
            cell = cell.below
        return found

    # Writes and reads

    def permit(self, frame: int, slot: Slot) -> None:
        """An object's option also holds for the method that asked, and for its decorators."""
        if len(self.permits) >= MAX_BLOCKS:
            self.permits = {}
        self.permits[frame] = self.permitted_at = self.clock
        caller = frame_with(frame).f_back if slot.kind == ATTRIBUTE else None
        while caller is not None:
            self.permits[identity(caller)] = self.clock
            caller = caller.f_back
            if caller is not None and caller.f_code.co_flags & TAKES_ANYTHING != TAKES_ANYTHING:
                break

    def about_to_write(self, cell: Cell, step: Step, array: object) -> None:
        """Memory with one holder needs no stroke, since every later fork stems from the writer."""
        block = step.block
        if block.is_fresh and block.holders <= 1:
            return
        is_whole = step.object_id == cell.object_id
        if is_whole and step.sketch is not None:
            cell.plain = step.sketch
            return
        if self.is_ndarray(array):
            shape, strides = field(self.shape, array), field(self.strides, array)
            cell.plain = data_pointer(array), shape, strides, field(self.itemsize, array)
        else:
            cell.plain, block.witness = self.analysis.sketch(array)
        above: Step | None = step
        while above is not None and above.object_id == cell.object_id:
            above.sketch = cell.plain
            above = None if above.is_view or above.is_guessed else above.parent

    def write(self, run: Run, slot: Slot, cell: Cell | None, index: Cell | None) -> None:
        if cell is None or cell.step is None:
            return
        step = cell.step
        block = step.block
        block.is_being_updated = False
        if cell.plain is None or step.clock < block.born:
            return
        stroke = Stroke.__new__(Stroke)
        stroke.step = step
        stroke.slot = slot
        stroke.clock = self.clock
        stroke.began = run.probed_at + 1
        stroke.sketch = cell.plain
        stroke.index = None if index is None else index.plain
        stroke.is_whole = cell.slot.number < 0
        stroke.frame = run.frame
        stroke.is_inspected = run.is_inspected
        if step.checked >= block.written_at:
            step.checked = self.clock
        if self.permitted_at > block.born:
            self.note_permissions(step, run.frame)
        if block.kept_at > block.written_at:
            self.outdate(block, step)
        block.written_at = block.changed_at = self.clock
        strokes = block.strokes
        latest = None if strokes is None else strokes[-1]
        if latest is None or latest.step is not step or latest.slot is not slot:
            self.notice_a_new_writer(slot, step)
        if strokes is None:
            block.strokes = [stroke]
            return
        if len(strokes) >= MAX_STROKES:
            self.make_room(strokes, slot)
        strokes.append(stroke)

    def note_permissions(self, writer: Step, frame: int) -> None:
        """Now, since another call may have a frame's id by the time of a replay."""
        was_passed = False
        step: Step | None = writer
        while step is not None:
            if step.argument is not None:
                was_passed |= step.holder == frame
                step.is_permitted |= self.permits.get(step.holder, 0) >= step.argument.passed_at
            step = step.parent
        if not was_passed:  # so when its call began is not known
            writer.is_permitted |= self.permits.get(frame, 0) >= writer.block.born

    def notice_a_new_writer(self, slot: Slot, step: Step | None) -> None:
        """The array that it harms may die before a read that is being skipped is looked at."""
        way = slot.serial
        while step is not None:
            way = (way * 31 + step.slot.serial) % 1_000_000_007
            step = step.parent
        if way not in self.shapes:
            self.shapes[way] = 1
            self.told.append(way)
            self.alert_until = self.clock + ALERT

    def make_room(self, strokes: list[Stroke], slot: Slot) -> None:
        """A busy statement must not push out the one write of another."""
        position = 0
        for stroke in strokes:
            if stroke.slot is slot:
                del strokes[position : position + 1]
                return
            position += 1  # noqa: SIM113 (compiled, this makes no object)
        del strokes[:1]

    def outdate(self, block: Block, writer: Step) -> None:
        """Note the places in containers that this write is the first to change from outside."""
        for keep in block.places or ():
            is_a_new_keep = keep.clock > block.written_at and keep.link == AS_KEEP
            if is_a_new_keep and keep.slot.is_lasting and not self.descends(writer, keep):
                if len(self.outdated) >= MAX_BLOCKS:
                    self.outdated = {}
                items = self.outdated.setdefault(keep.outer or keep.holder, set())
                if len(items) < MAX_KEEPS:
                    items.add(keep.holder if keep.outer else keep.object_id)

    def descends(self, step: Step | None, ancestor: Step) -> bool:
        while step is not None and step.depth > ancestor.depth:
            step = step.parent
        return step is ancestor

    def note_use(self, step: Step | None, written_at: int, is_whole: bool) -> None:
        while step is not None and (step.used_at if is_whole else step.read_at) <= written_at:
            step.read_at = self.clock
            if is_whole:
                step.used_at = self.clock
            step.block.changed_at = self.clock
            step = step.parent

    def new_divergences(self, slot: Slot, reader: Step) -> list[Stroke] | None:
        """The writes that this reader would have missed had each fork copied, if they are news."""
        since = reader.checked
        if slot.is_indexed:
            since = max(since, reader.glanced)
            reader.glanced = reader.block.written_at
        else:
            reader.checked = reader.block.written_at
        strokes = reader.block.strokes
        if strokes is None:
            return None
        news = None
        latest = None
        for stroke in reversed(strokes):
            if stroke.clock <= since:
                break
            if latest is not None and stroke.slot is latest.slot and stroke.step is latest.step:
                continue
            latest = stroke
            shape = self.shape_of(stroke, slot, reader)
            if shape is not None and self.is_news(shape):
                news = [stroke] if news is None else [*news, stroke]
        return news

    def shape_of(self, stroke: Stroke, slot: Slot, reader: Step) -> object:
        """Both sides climb to the fork that they share. None if the reader stems from the write."""
        left: Step | None = stroke.step
        right: Step | None = reader
        writers_top = None
        readers_top = None
        while left is not right and left is not None and right is not None:
            if left.depth > right.depth:
                writers_top = left
                left = left.parent
            else:
                readers_top = right
                right = right.parent
        if writers_top is None and (readers_top is None or readers_top.clock >= stroke.clock):
            return None
        return (
            stroke.slot,
            stroke.step.slot,
            None if writers_top is None else writers_top.slot,
            None if readers_top is None else readers_top.slot,
            reader.slot,
            slot if slot.is_indexed or slot.site.is_assertion else None,
        )

    def is_news(self, shape: object) -> bool:
        """The first few of a shape, and then each power of 16. Their bytes may differ."""
        count = self.shapes.get(shape, 0) + 1
        if count == 1:
            if len(self.shapes) >= MAX_SHAPES:
                self.shapes = {}
                self.told = []
            self.told.append(shape)
        self.shapes[shape] = count
        rest = count
        while rest % 16 == 0:
            rest //= 16
        return count <= ALWAYS_TOLD or rest == 1


def name_of_place(step: Step) -> int:
    """An item of `self.params` is met at that attribute's slot, and still has no name."""
    return 0 if step.link == AS_KEEP else step.slot.name


def take_up(slot: Slot) -> None:
    """Until then its statement could be skipped, as a return to a `DataLoader` is."""
    if not slot.is_taken_up:
        slot.is_taken_up = True
        if slot.number >= 0:
            slot.site.gate.tap.only_reads = False
