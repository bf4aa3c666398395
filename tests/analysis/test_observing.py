import multiprocessing

import pytest
from running import explain, unchanged, unix_only, write

LOOP = """
    import numpy as np
    def cast(x):
        return np.asarray(x, dtype=np.float32)
    single, double = np.ones(4, np.float32), np.ones(4)
    for step in range(20_000):
        cast(double if {condition} else single)
"""
CAST = "np.asarray(x, dtype=np.float32)"


def test_a_steady_site_goes_quiet_and_a_late_change_is_noticed(tmp_path):
    rows = explain(tmp_path, LOOP.format(condition="step >= 16_000")).rows(CAST)
    assert [row["memory"] for row in rows] == ["aliased", "copied"]
    assert sum(row["count"] for row in rows) == 20_000
    assert all(row["estimated"] and row["observed"] < 1000 for row in rows)


@pytest.mark.parametrize("odds", [1, 40, 10_000, 19_999])
def test_the_split_of_a_count_between_sharing_and_copying_is_exact(tmp_path, odds):
    condition = "step in copying"
    head = f"\n    import random; copying = set(random.Random(0).sample(range(20_000), {odds}))"
    rows = explain(tmp_path, head + LOOP.format(condition=condition)).rows(CAST)
    copies = [(row["count"], row["bytes_copied"]) for row in rows if row["memory"] == "copied"]
    assert copies == [(odds, 16 * odds)]
    assert sum(row["count"] for row in rows) == 20_000


def test_exhaustive_sees_a_single_odd_execution(tmp_path):
    rows = explain(tmp_path, LOOP.format(condition="step == 17_001"), "--exhaustive").rows(CAST)
    figures = [(row["count"], row["observed"], row["bytes_copied"]) for row in rows]
    assert figures == [(19_999, 19_999, 0), (1, 1, 16)]
    assert rows[0]["reason"] == "already float32"


def test_conversions_are_known_by_their_objects_and_arithmetic_is_none(tmp_path):
    program = """
        import numpy as np
        from numpy import array as duplicate
        a = np.arange(6.0)
        duplicate(a)
        a + 0, np.exp(a), a.sum()
        a[a > 2], a.T
    """
    rows = explain(tmp_path, program).report["conversions"]
    verdicts = {row["expression"]: row["memory"] for row in rows}
    assert verdicts == {"duplicate(a)": "copied", "a[a > 2]": "copied", "a.T": "shared"}


def test_a_reused_address_is_not_taken_for_sharing(tmp_path):
    program = """
        import numpy as np
        def fresh(x):
            del x
            return np.ones(4)
        for _ in range(5):
            fresh(np.zeros(4))
    """
    rows = explain(tmp_path, program).report["conversions"]
    assert not [row for row in rows if row["memory"] in ("shared", "aliased")]


def test_memory_does_not_grow_with_iterations(tmp_path):
    program = """
        import gc
        import numpy as np
        def step(kept):
            a = np.ones(8)
            view = a.reshape(2, 4)
            view *= 2
            kept["last"] = view[0]
        for _ in range(150):
            for _ in range(100):
                step({})
            gc.collect()
            print(len(gc.get_objects()))
    """
    counts = list(map(int, explain(tmp_path, program, "--exhaustive").stdout.split()))
    # The dead are swept in batches, so the count rises and falls.
    early, late = max(counts[:75]), max(counts[75:])
    assert late - early < 4500


WORKERS = """
    import multiprocessing, os, time
    import numpy as np
    def work(i):
        a = np.ones((3, 3))
        a[[0, 1]][:, 0] = 0
        return a.reshape(-1).sum()
    def die():
        work(0)
        os.kill(os.getpid(), 9)
    if __name__ == "__main__":
        work(0)
        context = multiprocessing.get_context({method!r})
"""


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_are_merged_into_one_report(tmp_path, method):
    ending = "        with context.Pool(2) as pool: print(sum(pool.map(work, range(500))))"
    run = unchanged(tmp_path, WORKERS.format(method=method) + ending)
    assert [row["count"] for row in run.rows("a.reshape(-1)")] == [501]
    assert (run.rules, run.report["notices"]) == (["lost-write"], [])


SLOW_DISK = """
    import os, time
    os.replace = eval("lambda *paths, move=os.replace: (time.sleep(0.1), move(*paths))[1]")
"""


@pytest.mark.parametrize("disk", ["", SLOW_DISK], ids=["quick", "slow"])
@pytest.mark.parametrize("method", [pytest.param("fork", marks=unix_only), "spawn"])
def test_a_killed_worker_loses_only_its_latest_and_the_report_says_so(tmp_path, method, disk):
    ending = "        child = context.Process(target=die); child.start(); child.join()"
    run = explain(tmp_path, disk + WORKERS.format(method=method) + ending)
    assert [row["count"] for row in run.rows("a.reshape(-1)")] == [2]
    assert "1 worker process(es) were killed" in run.report["notices"][0]


@unix_only
def test_a_worker_that_misses_a_request_to_save_is_asked_again(tmp_path):
    program = """
        import multiprocessing, signal, time
        import numpy as np
        def work(ready):
            for _ in range(300):
                np.ones((3, 3)).reshape(-1)
            answer = signal.getsignal(signal.SIGURG)
            signal.signal(signal.SIGURG, lambda *_: signal.signal(signal.SIGURG, answer))
            ready.set(), time.sleep(60)
        context = multiprocessing.get_context("fork")
        ready = context.Event()
        child = context.Process(target=work, args=(ready,))
        child.start(), ready.wait(), child.terminate(), child.join()
    """
    run = explain(tmp_path, program)
    assert [row["count"] for row in run.rows("np.ones((3, 3)).reshape(-1)")] == [300]
    assert run.report["notices"] == []


@unix_only
def test_a_request_to_save_at_any_moment_leaves_the_counts_exact(tmp_path):
    program = """
        import multiprocessing, os, signal
        import numpy as np
        def work():
            for _ in range(3000):
                np.ones((3, 3)).reshape(-1)
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        while child.is_alive():
            os.kill(child.pid, signal.SIGURG), child.join(0.0005)
    """
    run = explain(tmp_path, program)
    assert [row["count"] for row in run.rows("np.ones((3, 3)).reshape(-1)")] == [3000]
    assert run.report["internal_errors"] == []


@unix_only
def test_a_worker_stuck_in_native_code_can_still_be_terminated(tmp_path):
    program = """
        import multiprocessing, time
        import numpy as np
        def spin():
            np.ones(3)[1:]
            sum(range(10**13))
        child = multiprocessing.get_context("fork").Process(target=spin)
        child.start(), time.sleep(0.5), child.terminate(), child.join()
        print(child.exitcode)
    """
    assert unchanged(tmp_path, program).stdout == "-15\n"


@unix_only
def test_a_bare_fork_gives_one_report(tmp_path):
    program = """
        import os
        import numpy as np
        pid = os.fork()
        np.ones(3)[1:]
        if pid: os.waitpid(pid, 0)
    """
    assert [row["count"] for row in unchanged(tmp_path, program).report["conversions"]] == [2]


@unix_only
def test_a_module_that_the_fork_server_loads_is_observed(tmp_path):
    write(tmp_path, "import numpy\ndef work(i): return numpy.ones(3).reshape(-1).sum()", "jobs.py")
    program = """
        import multiprocessing, jobs
        if __name__ == "__main__":
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload(["jobs"])
            with context.Pool(2) as pool: print(sum(pool.map(jobs.work, range(8))))
    """
    run = unchanged(tmp_path, program)
    assert [row["count"] for row in run.rows("numpy.ones(3).reshape(-1)")] == [8]
    assert run.report["notices"] == []
