"""The vector clocks against a scheduler that tries every order in which the work could run."""

from hypothesis import given
from hypothesis import strategies as st

from tensorshare._model.ordering import Order, Wait, WaitKind

STREAMS, EVENTS = range(3), range(2)
WORK = "work"
streams, events = st.sampled_from(STREAMS), st.sampled_from(EVENTS)
calls = st.tuples(
    st.sampled_from([WORK, WaitKind.RECORD, WaitKind.WAIT, *WaitKind]), events, streams
)


def can_be_unfinished(program, first, waiter):
    """Whether some schedule has the work at `first` unfinished when the last access begins.

    A state is how many calls the host has made, and which of the queued ones are done.
    """
    program = [*program, (WORK, 0, waiter)]
    last = len(program) - 1

    def queued_on(stream, made):
        kinds = WORK, WaitKind.RECORD, WaitKind.WAIT
        return [n for n in range(made) if program[n][0] in kinds and program[n][2] == stream]

    def record_for(number):
        wanted = WaitKind.RECORD, program[number][1]
        return [n for n in range(number) if program[n][:2] == wanted][-1:]

    def awaited(number):
        kind, _, stream = program[number]
        if kind in (WaitKind.WAIT, WaitKind.EVENT_DONE):
            return record_for(number)
        chosen = {WaitKind.STREAM_DONE: [stream], WaitKind.DEVICE_DONE: STREAMS}.get(kind, [])
        return [n for one in chosen for n in queued_on(one, number)]

    seen, pending = set(), [(0, frozenset())]
    while pending:
        made, done = state = pending.pop()
        if state in seen or first in done:
            continue
        seen.add(state)
        if last in done or (waiter is None and made > last):
            return True
        if made <= last and (program[made][0] is WaitKind.WAIT or done >= set(awaited(made))):
            pending.append((made + 1, done))
        for stream in STREAMS:
            head = next((n for n in queued_on(stream, made) if n not in done), None)
            if head is not None and done >= set(awaited(head)):
                pending.append((made, done | {head}))
    return False


@given(st.lists(calls, max_size=3), streams, st.lists(calls, max_size=8), st.none() | streams)
def test_work_has_ended_exactly_when_no_schedule_leaves_it_unfinished(before, own, after, waiter):
    program = [*before, (WORK, 0, own), *after]
    waits = [call for call in program if call[0] != WORK]
    order = Order()
    for time, call in enumerate(waits):
        order.hear(Wait(time, *call))
    time = sum(call[0] != WORK for call in before)
    assert order.has_ended(own, time, waiter) != can_be_unfinished(program, len(before), waiter)


def test_order_passes_through_a_third_stream():
    relay = [(WaitKind.RECORD, 0, 0), (WaitKind.WAIT, 0, 1), (WaitKind.RECORD, 0, 1)]
    for end, waiter in [((WaitKind.WAIT, 0, 2), 2), ((WaitKind.EVENT_DONE, 0, 0), None)]:
        order = Order()
        for time, call in enumerate([*relay, end]):
            assert not order.has_ended(0, 0, waiter)
            order.hear(Wait(time, *call))
        assert order.has_ended(0, 0, waiter)
        assert not can_be_unfinished([(WORK, 0, 0), *relay, end], 0, waiter)
