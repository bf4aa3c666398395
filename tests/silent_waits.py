"""Lists the functions of torch that wait for a GPU and do not report it.

    python tests/silent_waits.py [SHARD SHARDS]    # on a GPU

Each sample in torch's own table of operators is called while the stream is busy. If the stream has
got past that work when the call returns, and the log has no wait, the call has waited unheard.
"""

import itertools
import sys
import warnings
from pathlib import Path

import torch

from tensorshare._model.ordering import WaitKind
from tensorshare._system.wait_log import WaitLog

SAMPLES = 24  # of each operator
BUSY = 20_000_000  # cycles, which are about 10 ms
BY_THE_HOST = {WaitKind.EVENT_DONE, WaitKind.STREAM_DONE, WaitKind.DEVICE_DONE}


def busy_until(cycles):
    torch.cuda._sleep(cycles)
    return torch.cuda.current_stream().record_event()


def waits_unheard(log, call, busy):
    start = log.now()
    call()
    heard = {wait.kind for wait in log.between(start, log.now())}
    return busy.query() and not heard & BY_THE_HOST


def calls_of(op):
    supported = op.supported_dtypes("cuda")
    usual = (torch.float32, torch.int64, torch.complex64)
    for dtype in [one for one in usual if one in supported][:1]:
        for one in itertools.islice(op.sample_inputs("cuda", dtype), SAMPLES):
            yield lambda one=one: op(one.input, *one.args, **one.kwargs)


def silent_waits(shard=0, shards=1):
    from torch.testing._internal.common_methods_invocations import op_db

    torch.cuda.init()
    log = WaitLog(Path(torch.__file__).parent)
    for op in op_db[shard::shards]:
        try:
            calls = list(calls_of(op))
            busy = busy_until(BUSY)
            for call in calls:
                busy = busy_until(BUSY) if busy.query() else busy
                # A first call may load its kernel, and a short spell may just have ended.
                if waits_unheard(log, call, busy) and waits_unheard(
                    log, call, busy_until(10 * BUSY)
                ):
                    yield op.name
                    break
        except (RuntimeError, TypeError) as error:
            print(f"{op.name} did not run: {str(error)[:80]}", file=sys.stderr)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in silent_waits(*map(int, sys.argv[1:])):
        print(name, flush=True)
