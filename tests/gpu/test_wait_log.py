"""The log against C++ that reports waits just as torch does, built with torch's own headers."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from running import python_quickly

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="waits are heard only on Linux")
REPORTER = """
#include <c10/core/impl/GPUTrace.h>
extern "C" void report() {
    const auto& trace = *c10::impl::GPUTrace::get_trace();
    trace->trace_gpu_stream_creation(c10::kCUDA, 1);
    trace->trace_gpu_event_creation(c10::kCUDA, 2);
    trace->trace_gpu_memory_allocation(c10::kCUDA, 3);
    trace->trace_gpu_event_record(c10::kCUDA, 4, 5);
    trace->trace_gpu_event_wait(c10::kCUDA, 6, 7);
    trace->trace_gpu_event_synchronization(c10::kCUDA, 8);
    trace->trace_gpu_stream_synchronization(c10::kCUDA, 0x7fff00000009);
    trace->trace_gpu_device_synchronization(c10::kCUDA);
    trace->trace_gpu_memory_deallocation(c10::kCUDA, 3);
    trace->trace_gpu_event_deletion(c10::kCUDA, 2);
}
"""
HEAD = """
import ctypes, pathlib, threading, torch
from tensorshare._model.ordering import WaitKind
from tensorshare._system.wait_log import CannotListen, WaitLog
folder = pathlib.Path(torch.__file__).parent
"""


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_each_wait_of_each_thread_arrives_and_nothing_else_does(tmp_path):
    torch = Path(find_spec("torch").origin).parent
    (tmp_path / "reporter.cpp").write_text(REPORTER)
    options = f"-I{torch}/include", f"-L{torch}/lib", "-lc10", "-shared", "-fPIC", "-std=c++20"
    subprocess.run(["g++", "reporter.cpp", *options, "-o", "reporter.so"], cwd=tmp_path, check=True)
    program = """
log, report = WaitLog(folder), ctypes.CDLL("./reporter.so").report
report()
print([(kind.name, event, stream) for _, kind, event, stream in log.between(0, log.now())])
threads = [threading.Thread(target=lambda: [report() for _ in range(500)]) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(sum(wait.event for wait in log.between(5, log.now())))
"""
    run = python_quickly(tmp_path, HEAD + program)
    waits = [("RECORD", 4, 5), ("WAIT", 6, 7), ("EVENT_DONE", 8, 0)]
    waits += [("STREAM_DONE", 0, 0x7FFF00000009), ("DEVICE_DONE", 0, 0)]
    assert run.stdout == f"{waits}\n{2000 * (4 + 6 + 8)}\n", run.stderr


@pytest.mark.parametrize(
    "program",
    [
        "torch._C._activate_gpu_trace(); print(WaitLog(folder).is_listening)",
        "log = WaitLog(folder); torch._C._activate_gpu_trace(); print(log.is_listening)",
        "try: WaitLog(folder.parent)\nexcept CannotListen: print(False)",
        "log = WaitLog(folder)\nfor _ in range(16385): log.add(WaitKind.WAIT)\n"
        "print(log.between(0, 2) is not None)",
    ],
    ids=["taken before", "taken after", "another build", "overwritten"],
)
def test_it_knows_when_it_has_not_heard(program, tmp_path):
    run = python_quickly(tmp_path, HEAD + program)
    assert run.stdout == "False\n", run.stderr
