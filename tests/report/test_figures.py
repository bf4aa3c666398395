"""Maps and byte counts, against the bytes that a real write changes."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from recording import recording
from running import explain

from tensorshare._process.maps import drawn

ENDS = st.none() | st.integers(-5, 5)
SLICES = st.builds(slice, ENDS, ENDS, st.sampled_from([None, 2, 3, -1]))
RECORD = np.dtype([("x", "u2"), ("y", "u4"), ("z", "u1")])


def spelt(part):
    return ":".join("" if end is None else str(end) for end in (part.start, part.stop, part.step))


def covered(band):
    return {byte for start, length in band["runs"] for byte in range(start, start + length)}


def written(array):
    return set(np.flatnonzero(np.frombuffer(array.tobytes(), "u1")).tolist())


@settings(max_examples=150)
@given(SLICES, SLICES, st.sampled_from(["[{}]", "[:, {}]", ".flat[{}]", ".T.flat[{}]", "[[0, 1]]"]))
def test_a_map_draws_the_bytes_that_were_written(view, part, form):
    a = np.zeros((4, 6), "i2")
    with recording(a=a) as run:
        run.run(f"v = a[:, {spelt(view)}]\nv{form.format(spelt(part))} -= 1")
        maps = [drawn(picture) for picture in run.table.maps.listed.values()]
    for band in (band for picture in maps for band in picture["writes"]):
        assert covered(band) == written(a) if band["exact"] else covered(band) >= written(a)
    assert maps or not written(a)


@settings(max_examples=30)
@given(SLICES.filter(lambda part: range(6)[part]), st.sampled_from(RECORD.names))
def test_a_write_to_a_field_is_drawn_on_that_field(part, field):
    a = np.zeros(6, RECORD)
    with recording(a=a, top=np.iinfo(RECORD[field]).max) as run:
        run.run(f"v = a[{spelt(part)}]\nv[{field!r}] = top")
        (picture,) = map(drawn, run.table.maps.listed.values())
    assert covered(picture["writes"][0]) == written(a)


@settings(max_examples=60)
@given(st.integers(1, 40), st.integers(0, 39))
def test_views_are_said_to_be_apart_only_if_they_are(passes, start):
    a = np.zeros(40)
    with recording(a=a) as run:
        run.run(f"tail = a[{start}:]\nfor i in range({passes}):\n    one = a[i:i + 1]")
        (picture,) = map(drawn, run.table.maps.listed.values())
    relation = next(view["relation"] for view in picture["views"] if "i + 1" in view["expression"])
    meets = any(np.shares_memory(a[start:], a[i : i + 1]) for i in range(passes))
    if meets:
        assert "no byte in common" not in relation
    else:
        assert f"`a[{start}:]`" not in relation.partition(";")[0]


@settings(max_examples=40)
@given(st.integers(1, 500), st.lists(st.booleans(), min_size=1, max_size=4))
def test_a_copy_is_counted_once_where_it_is_made(size, copies):
    text = "def f0(x): return x\n"
    for number, is_copy in enumerate(copies, start=1):
        text += f"def f{number}(x): return f{number - 1}(x){'.copy()' * is_copy}\n"
    with recording(a=np.arange(float(size))) as run:
        run.run(f"{text}b = f{len(copies)}(a)")
        assert sum(row.bytes_copied for row in run.table.rows.values()) == 8 * size * sum(copies)


@settings(max_examples=60)
@given(
    st.sampled_from(["a * 2", "(a * 2)[1:]", "made()", "made()[1:]", "a", "a[1:]"]), st.booleans()
)
def test_a_call_is_said_to_change_an_argument_only_if_it_did(argument, writes):
    def library(x):
        x += writes
        del x
        return len([np.full(40, 7.0) for _ in range(3)])  # these take the freed memory

    with recording(a=np.ones(40), library=library) as run:
        run.run(f"def made():\n    x = a + 1\n    return x\nlibrary({argument})")
        assert bool(run.table.mutations) == (writes and argument in ("a", "a[1:]"))


def test_a_story_says_what_the_view_shares(tmp_path):
    text = """
        import numpy as np
        def f(x):
            x -= 1
            return x * 2
        a = np.ones(64)
        f(a[::2])
        print(a.sum())
    """
    (finding,) = explain(tmp_path, text).report["findings"]
    assert any(p.get("note", "").startswith("shares 256 B") for p in finding["locations"])


def test_maps_that_are_left_out_are_counted(tmp_path):
    lines = "".join(f"a{n} = np.ones(2); a{n}[1:]\n" for n in range(503))
    report = explain(tmp_path, f"import numpy as np\n{lines}").report
    assert (len(report["allocations"]), report["maps_left_out"]) == (500, 3)


BRANCHES = [
    "y = a[1:] if {0} else a.copy()",
    "len(a[1:] if {0} else a.copy())",
    "y = np.sum(a[1:].sum() if {0} else 2 * a.copy())",
    "y = ({0} and [a[1:]]) or [a.copy()]",
    "if {0} and a[1:].any() or a.copy().any(): pass",
]


@settings(max_examples=60)
@given(st.sampled_from(BRANCHES), st.integers(2, 12), st.integers(0, 300), st.booleans())
def test_each_branch_of_a_statement_is_counted_by_itself(statement, period, start, is_negated):
    chosen = [(step >= start and step % period == 0) != is_negated for step in range(400)]
    with recording(np=np, a=np.ones(4), chosen=chosen) as run:
        run.run(f"for choice in chosen:\n    {statement.format('choice')}")
        run.state.sampler.settle()
        rows = {row.site.text: row for row in run.table.rows.values()}
    for text, count in (("a[1:]", sum(chosen)), ("a.copy()", 400 - sum(chosen))):
        row = rows[text]
        assert row.count == count or row.may_lack_some
    assert rows["a.copy()"].bytes_copied == 32 * rows["a.copy()"].count
