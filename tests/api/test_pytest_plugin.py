import json
import re

import pytest
from running import python, write

LIBRARY = """
    def centred(x):
        x -= x.mean()
        return x * 2
"""
TESTS = """
    import numpy as np
    import pytest
    from library import centred

    @pytest.fixture
    def data():
        return np.arange(4.0)

    def test_first(data):
        centred(data)
        assert data.max() > 0

    def test_clean(data):
        assert centred(data.copy()).sum() == 0

    @pytest.mark.tensorshare_ignore("write-through")
    def test_marked(data):
        centred(data)
        assert data.max() > 0

    def test_second(data):
        centred(data)
        print(data.max())

    def test_fails_by_itself(data):
        assert len(data[1:]) == 7
"""


@pytest.fixture
def pytest_in(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    write(tmp_path, "import library", "conftest.py")
    write(tmp_path, TESTS, "test_it.py")
    return lambda *options: python(tmp_path, "-m", "pytest", "--strict-markers", *options)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_findings_belong_to_their_tests(tmp_path, pytest_in, workers):
    run = pytest_in("-n", workers, "--tensorshare", "--tensorshare-output", "report.json")
    assert "1 failed, 4 passed" in run.stdout
    assert "assert 3 == 7" in run.stdout
    assert run.stdout.count("warning[write-through]") == 1
    report = json.loads((tmp_path / "report.json").read_text())
    (finding,) = report["findings"]
    assert sorted(finding["tests"]) == ["test_it.py::test_first", "test_it.py::test_second"]
    assert report["internal_errors"] == []


@pytest.mark.parametrize("workers", ["0", "2"])
def test_fail_on_fails_those_tests(pytest_in, workers):
    run = pytest_in("-n", workers, "--tensorshare", "--tensorshare-fail-on", "warning")
    assert "3 failed, 2 passed" in run.stdout
    assert "FAILED test_it.py::test_first" in run.stdout


def test_without_the_flag_nothing_happens_even_after_a_run_with_it(tmp_path, pytest_in):
    pytest_in("--tensorshare")
    check = "import sys\ndef test_inert(): assert 'tensorshare._analysis' not in sys.modules"
    write(tmp_path, check, "test_inert.py")
    run = pytest_in()
    assert "1 failed, 5 passed" in run.stdout
    assert "= tensorshare =" not in run.stdout


def test_a_marker_with_an_unknown_rule(tmp_path, pytest_in):
    write(tmp_path, TESTS.replace('"write-through"', '"writethrough"'), "test_it.py")
    assert "the nearest is 'write-through'" in pytest_in("--tensorshare").stdout


def test_coverage_is_the_same(tmp_path, pytest_in):
    def covered(*options):
        pytest_in("--cov", ".", "--cov-branch", "--cov-report", "json", *options)
        files = json.loads((tmp_path / "coverage.json").read_text())["files"]
        return {name: (f["executed_lines"], f["missing_branches"]) for name, f in files.items()}

    branches = """
        def centred(x):
            for i in x:
                if i:
                    return x
            return 0
    """
    write(tmp_path, branches, "library.py")
    assert covered("--tensorshare") == covered()


def test_each_test_gets_what_it_would_get_alone(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    tests = """
        import numpy as np
        import pytest
        from library import centred

        def test_innocent():
            for _ in range(5000):
                centred(np.arange(4.0))

        @pytest.mark.parametrize("again", range(3))
        def test_faulty(again):
            data = np.arange(4.0)
            centred(data)
            print(data.max())
    """
    write(tmp_path, tests, "test_it.py")
    assert (
        "3 failed, 1 passed"
        in python(tmp_path, "-m", "pytest", "--tensorshare-fail-on", "warning").stdout
    )


def test_exhaustive_inspects_every_execution(tmp_path):
    write(
        tmp_path,
        "import numpy as np\ndef test_it():\n    for _ in range(300): np.ones(2).ravel()",
        "test_it.py",
    )
    python(tmp_path, "-m", "pytest", "--tensorshare-exhaustive", "--tensorshare-output", "r.json")
    (row,) = json.loads((tmp_path / "r.json").read_text())["conversions"]
    assert row["observed"] == 300


def test_pytest_does_not_compile_the_tool_anew(tmp_path):
    # As pytest does for the package of every plugin that was installed from a wheel.
    write(tmp_path, "import pytest; pytest.register_assert_rewrite('tensorshare')", "conftest.py")
    test = """
        import sys, numpy
        def test_it():
            assert "@pytest_ar" in globals()
            assert "@pytest_ar" not in vars(sys.modules["tensorshare._backends.numpy"])
        numpy.ones(2).sum()
    """
    write(tmp_path, test, "test_it.py")
    assert "1 passed" in python(tmp_path, "-m", "tensorshare", "explain", "-m", "pytest").stdout


PARTS = """
    import unittest
    import numpy as np, pytest
    from library import centred

    def test_with_the_fixture(subtests):
        data = np.arange(4.0)
        with subtests.test("write"):
            centred(data)
        with subtests.test("read"):
            print(data.max())

    class Case(unittest.TestCase):
        def test_with_unittest(self):
            data = np.arange(4.0)
            with self.subTest("write"):
                centred(data)
            with self.subTest("read"):
                print(data.max())

    TABLE = np.arange(4.0)

    @pytest.fixture
    def checked():
        yield
        print(TABLE.max())

    def test_read_in_the_teardown(checked):
        doubled = centred(TABLE)
"""


def test_a_story_goes_on_through_subtests_and_the_teardown(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    write(tmp_path, PARTS, "test_it.py")
    run = python(
        tmp_path, "-m", "pytest", "--tensorshare-output=r.json", "--tensorshare-fail-on=warning"
    )
    report = json.loads((tmp_path / "r.json").read_text())
    (finding,) = report["findings"]
    assert len(finding["tests"]) == len(report["tests"]) == 3
    assert "2 failed, 1 passed, 1 error" in run.stdout


def test_the_hook_for_passed_assertions_hears_the_same_with_the_tool(tmp_path):
    hook = """
        import pytest
        pytest.register_assert_rewrite("tensorshare")  # as for a plugin from a wheel
        def pytest_assertion_pass(item, lineno, orig, expl):
            print("heard", lineno, orig, "=>", expl)
    """
    test = """
        import numpy as np
        from tensorshare.testing import assert_shared
        def test_it():
            a = np.ones(2)
            b = a[1:]
            b += 1
            assert_shared(a, b)
            assert len(a) == 2
    """
    write(tmp_path, hook, "conftest.py")
    write(tmp_path, test, "test_it.py")

    def heard(*options):
        said = python(tmp_path, "-m", "pytest", "-s", *options).stdout
        assert "1 passed" in said
        return re.findall("heard .*", said)

    assert heard("--tensorshare") == []  # which leaves code without the hook in the cache
    enabled = "-o", "enable_assertion_pass_hook=true"
    assert heard("--tensorshare", *enabled) == heard(*enabled) == ["heard 8 len(a) == 2 => 2 == 2"]


def test_an_initialisation_that_a_later_test_does_not_inspect_still_counts(tmp_path):
    pytest.importorskip("torch")
    library = """
        import torch
        def uniform(value): value.data.uniform_(-1, 1)
        class Layer(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.Tensor(2, 3, 3))
                uniform(self.weight)
            def forward(self, x): return x @ self.weight[0]
    """
    tests = """
        import pytest, torch, library
        from tensorshare._api import pytest_rounds
        pytest_rounds.FREE_INSPECTIONS = 0  # as in a large suite
        @pytest.mark.parametrize("number", range(8))
        def test_others(number): library.uniform(torch.nn.Parameter(torch.ones(2)))
        def test_layer(): library.Layer()(torch.ones(3))
    """
    write(tmp_path, library, "library.py")
    write(tmp_path, tests, "test_it.py")
    assert "no findings" in python(tmp_path, "-m", "pytest", "--tensorshare").stdout
