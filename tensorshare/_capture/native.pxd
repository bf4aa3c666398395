# The C types of records.py, following.py and probe.py, for the compiled core. Ids and addresses
# are size_t, and times are long long. A function that only sets fields is `noexcept`, and one that
# gives a number names its value for an error: either spares each call a check.

cimport cython

cdef extern from "peeking.h":
    size_t identity(object obj)
    Py_ssize_t references(object obj)
    size_t callers_identity()
    object frame_with(size_t wanted)
    bint is_instance(object obj, object cls)
    size_t data_pointer(object array)
    object field(object descriptor, object obj)

cdef long long NEVER
cdef Py_ssize_t MAX_BLOCKS, MAX_PLACES, MAX_SHAPES, MAX_STROKES, MAX_KEEPS, MAX_BINDINGS, MAX_RUNS
cdef Py_ssize_t FIRST_PLACES, RECENT, UNSHARED
cdef int MAX_DEPTH, PATIENCE, SEASONED, FIRST_LOOKS, REVISIT, ALERT, MAX_MUTED, MAX_SEARCH, ALWAYS_TOLD
cdef int NAME, ATTRIBUTE, CALL, OPERATOR, DISPLAY, CHOICE, BIND
cdef int STORE_ATTRIBUTE, STORE_ITEM, UPDATE
cdef int AS_NEW, AS_CALL, AS_RETURN, AS_NAME, AS_PARAMETER, AS_KEEP, AS_GUESS
cdef bint THREADS_RUN_FREE
cdef Block NO_BLOCK
cdef object DEQUE

@cython.locals(step=Step)
cdef Step new_step(Block block, Step parent, Slot slot, int link, long long clock)
@cython.locals(cell=Cell)
cdef Cell new_cell(Slot slot, size_t object_id)
cdef take_up(Slot slot)
cdef size_t name_of_place(Step step) except? 1
@cython.locals(bit=cython.longlong)
cdef long long _bit(int number)
cdef bint _is_a_power_of_two(long long count) noexcept
cdef object _plain_index(object index)
cdef bint _is_plain(object end) except -1


@cython.final
cdef class Variable:
    cdef Step latest
    cdef list others
    cdef Py_ssize_t turn


@cython.final
cdef class Slot:
    cdef public object site, option
    cdef public int number, kind, link, target, index, subscripted, source, kept_again_in
    cdef public tuple inputs, writes
    cdef public size_t name
    cdef public long long serial, exceptions, exceptional_bytes, turns
    cdef public long long runs, uninspected_runs, measured, measured_bytes, largest
    cdef public bint shares, is_listed, is_branch, is_measured
    cdef public Variable variable, loop
    cdef public Slot item
    cdef public bint is_free, is_inner, is_needed, is_index, is_indexed, is_argument, is_view
    cdef public bint is_lasting, is_unpacked, leaves, is_taken_up, is_last, has_shown_array
    cdef public bint is_read, is_looked_at, is_used, is_passed_on, is_written


@cython.final
cdef class Step:
    cdef readonly Block block
    cdef readonly Step parent
    cdef readonly Slot slot
    cdef readonly Cell argument
    cdef readonly int link, depth
    cdef readonly long long clock, checked, glanced, read_at, used_at
    cdef readonly size_t object_id, holder, outer
    cdef readonly bint is_guessed, is_permitted, is_cut_short, is_inspected, is_view
    cdef readonly object sketch
    cdef public object origin


@cython.final
cdef class Stroke:
    cdef readonly Step step
    cdef readonly Slot slot
    cdef readonly long long clock, began
    cdef readonly object sketch, index
    cdef readonly size_t frame, stream
    cdef readonly bint is_inspected, is_whole


@cython.final
cdef class Block:
    cdef readonly size_t address
    cdef readonly long long touched, born, written_at, changed_at
    cdef public long long replayed_at
    cdef readonly bint is_fresh
    cdef public bint is_being_updated
    cdef readonly Py_ssize_t holders
    cdef readonly Step root, offered, within
    cdef Cell passed
    cdef readonly list strokes
    cdef list places
    cdef long long kept_at
    cdef readonly bint is_trained, is_lent
    cdef object witness
    cdef public object allocation

    cpdef forget(self)


@cython.final
cdef class Cell:
    cdef readonly Slot slot
    cdef size_t object_id, start
    cdef Step step
    cdef bint is_temporary, is_ndarray, is_container, is_received
    cdef object plain
    cdef Cell earlier, item, below
    cdef list parts, members
    cdef int height
    cdef readonly long long passed_at, began, landed_at


@cython.final
cdef class Run:
    cdef size_t frame
    cdef long long clock, probed_at
    cdef bint is_inspected
    cdef Cell latest, searched
    cdef int searched_for

    cdef inline void add(self, Cell cell) noexcept
    cdef inline Cell cell(self, int number)
    cdef inline void end(self) noexcept


@cython.final
cdef class Capture:
    cdef object analysis
    cdef public long long clock
    cdef readonly long long permitted_at, alert_until, dropped
    cdef readonly int round
    cdef readonly bint is_afresh
    cdef readonly dict blocks, outdated, permits
    cdef dict unpacked, shapes
    cdef list told, variables, recent
    cdef readonly list made
    cdef object ndarray, base, shape, strides, itemsize, tensor, parameter, storage_address

    @cython.locals(block=Block, variable=Variable)
    cpdef forget_memory(self)
    cpdef bint is_array(self, object obj) except -1
    cdef inline bint is_ndarray(self, object obj) noexcept
    cdef size_t address_of(self, object array) except? 1
    cdef inline Block block_at(self, size_t address)
    cpdef Block outermost(self, Block block)
    @cython.locals(block=Block, position=size_t)
    cdef Block own_block_at(self, size_t address)
    cdef Block new_block_at(self, size_t address)
    cdef inline bint is_current(self, Step step, size_t object_id) except -1
    @cython.locals(is_lost=bint)
    cdef inline Step fork(self, Run run, Step parent, Slot slot, int link, size_t object_id)
    cdef inline void announce(self, Run run, Step step) noexcept
    cdef inline void guess(self, Step step) noexcept
    cdef Step birth(self, Run run, Block block, Slot slot, size_t object_id, bint is_fresh)
    cdef Step turned_up(self, Run run, Block block, Slot slot, int link, size_t object_id)
    @cython.locals(step=Step)
    cpdef Step place(self, Block block, size_t holder, size_t name, size_t object_id)
    @cython.locals(earlier=Step, position=Py_ssize_t)
    cdef put(self, size_t holder, Step step)
    @cython.locals(earlier=Step)
    cdef bind(self, Variable variable, size_t frame, Step step)
    @cython.locals(step=Step, own=Step)
    cdef Step bound(self, Variable variable, size_t frame)
    cdef inline void take_off(self, Run run, Cell cell, Block block) noexcept
    cdef inline void land(self, Cell cell, Block block) noexcept
    @cython.locals(found=Cell, cell=Cell)
    cdef Cell argument(self, Block block, size_t object_id)
    cdef permit(self, size_t frame, Slot slot)
    @cython.locals(above=Step, is_whole=bint)
    cdef about_to_write(self, Cell cell, Step step, object array)
    @cython.locals(stroke=Stroke, latest=Stroke)
    cdef write(self, Run run, Slot slot, Cell cell, Cell index)
    @cython.locals(step=Step, was_passed=bint)
    cdef note_permissions(self, Step writer, size_t frame)
    @cython.locals(way=cython.longlong)
    cdef notice_a_new_writer(self, Slot slot, Step step)
    @cython.locals(stroke=Stroke, position=Py_ssize_t)
    cdef make_room(self, list strokes, Slot slot)
    @cython.locals(keep=Step, is_a_new_keep=bint)
    cdef outdate(self, Block block, Step writer)
    cdef bint descends(self, Step step, Step ancestor) except -1
    cdef inline void note_use(self, Step step, long long written_at, bint is_whole) noexcept
    @cython.locals(stroke=Stroke, latest=Stroke, news=list)
    cdef list new_divergences(self, Slot slot, Step reader)
    @cython.locals(left=Step, right=Step, writers_top=Step, readers_top=Step)
    cdef object shape_of(self, Stroke stroke, Slot slot, Step reader)
    @cython.locals(count=cython.longlong, rest=cython.longlong)
    cdef bint is_news(self, object shape) except -1


@cython.final
cdef class Tap:
    cdef Capture capture
    cdef object gate
    cdef readonly list slots
    cdef readonly int round
    cdef readonly long long executions, before_round, skipped
    cdef public long long due, owed, uninspected_at
    cdef long long arrays_only, mere_reads
    cdef bint is_hot
    cdef public bint has_arrays, only_reads, has_branches
    cdef Run run
    cdef dict parked

    cpdef bint count(self) except -1
    cdef inline bint has_run_often(self) except -1
    @cython.locals(is_inspected=bint, is_repeated=bint, is_hot=bint)
    cpdef bint begin(self) except -1
    @cython.locals(run=Run, earlier=Run)
    cdef start(self, size_t frame, bint is_inspected)
    cdef park(self, Run run)
    @cython.locals(is_temporary=bint)
    cpdef see(self, int number, object value, object key=*)
    cpdef note(self, int number, object value)
    @cython.locals(run=Run, slot=Slot, step=Step)
    cdef probe(self, size_t frame, int number, object obj, bint is_temporary, object key)
    cdef count_branch(self, Run run, Slot slot)
    @cython.locals(step=Step)
    cdef inline Step record(self, Run run, Slot slot, object obj, bint is_temporary, object key)
    cdef inline void shows_array(self, Run run, Slot slot) noexcept
    @cython.locals(step=Step)
    cdef Step array(self, Run run, Slot slot, object obj, bint is_temporary)
    @cython.locals(is_sequence=bint, is_list=bint)
    cdef other(self, Run run, Slot slot, object obj, bint is_temporary, object key)
    @cython.locals(target=Cell)
    cdef select(self, Run run, Slot slot, Cell cell, object index)
    @cython.locals(address=size_t, member=Cell, step=Step)
    cdef about_to_write_each(self, Run run, Slot slot, Cell cell, object sequence)
    @cython.locals(block=Block, position=Py_ssize_t)
    cdef forget_dead_items(self, Run run, object sequence)
    @cython.locals(step=Step, is_a_new_call=bint)
    cdef Step recalled(self, Run run, Slot slot, object obj)
    cdef Step received(self, Run run, Slot slot, Block block, size_t object_id)
    @cython.locals(given=Cell, number=int, is_fetched=bint)
    cdef Step result(self, Run run, Slot slot, object obj, bint is_temporary)
    @cython.locals(size=cython.longlong)
    cdef note_outcome(self, Run run, Slot slot, object result, bint shares)
    cdef Step shared(self, Run run, Slot slot, Cell given, Step source, size_t object_id)
    cdef Step fetched(self, Run run, Slot slot, Block block, size_t holder, size_t object_id)
    @cython.locals(step=Step, parent=Step)
    cdef Step binding(self, Run run, Slot slot, object obj)
    @cython.locals(whole=Step, holder=size_t, since=cython.longlong)
    cdef Step item_source(self, Run run, Slot slot, Cell source, Block block, size_t object_id)
    cdef loop_over(self, Run run, Slot slot, Step whole, size_t holder)
    @cython.locals(is_a_local=bint)
    cdef leave(self, Run run, Slot slot, Step step, size_t object_id)
    @cython.locals(part=Cell, number=int)
    cdef pack(self, Run run, Slot slot, Cell display)
    cdef Step keep(self, Run run, Slot slot, Cell cell, Step source, size_t holder)
    @cython.locals(earlier=Step)
    cdef notice_a_history(self, Slot slot, Block block)
    @cython.locals(step=Step)
    cdef keep_in(self, Run run, Slot slot, Cell container, Cell kept)
    @cython.locals(cell=Cell, member=Cell, number=int)
    cdef end_call(self, Run run, Slot slot)
    @cython.locals(address=size_t)
    cdef peek(self, Run run, Slot slot, Cell owner, object obj, object key)
    cdef store(self, Run run, Slot slot, object obj)
    cdef store_attribute(self, Run run, Slot slot, Cell owner, Cell stored)
    cdef updated(self, Run run, Slot slot, Cell before, object obj)
    cdef read(self, Run run, Slot slot, Step step, object obj)
