"""Which lines a story names, and which suspects come first."""

from textwrap import dedent

from running import explain_quickly, tool, with_edits, write

SOLVER = """
import numpy as np
class Piece:
    def __init__(self, values):
        self.values = values
class Solver:
    def __init__(self):
        self.work = np.zeros(4)
        self.arguments = [self.work]
    def step(self):
        work = self.arguments[0]
        work += 1
        return Piece(self.work[:2])
solver, pieces = Solver(), []
for _ in range(3):
    piece = solver.step()
    piece.values.sum()
    pieces.append(piece)
print(eval("[int(piece.values[0]) for piece in pieces]"))
"""

GUESSED_AND_SEEN = """
import numpy as np
def scale(x):
    x *= 2
    return x + 1
guessed = np.ones(3)
scale(guessed)
eval("guessed").sum()
grid = np.ones((2, 2))
row = grid[0]
row += 1
doubled = row * 2
grid.sum()
"""


def lines_of(finding, role):
    return {place["code"] for place in finding["locations"] if place["role"] == role}


def test_a_keep_that_went_stale_after_its_last_read_is_named(tmp_path):
    run = explain_quickly(tmp_path, SOLVER)
    assert run.stdout.strip() == "[3, 3, 3]"
    (finding,) = run.report["findings"]
    assert finding["rule"] == "stale-snapshot"
    assert "self.values = values" in lines_of(finding, "kept")


def test_a_guess_ranks_below_a_divergence_that_was_seen_whole(tmp_path):
    suspects = explain_quickly(tmp_path, GUESSED_AND_SEEN).report["suspects"]
    assert [lines_of(suspect, "written") for suspect in suspects] == [{"row += 1"}, {"x *= 2"}]


def test_the_fix_leaves_a_helper_that_works_in_place_alone(tmp_path):
    program = """
        import numpy as np
        def decay_(values):
            values *= 0.5
        def step(mean):
            proposal = mean
            decay_(proposal)
            return np.abs(proposal - mean).sum()
        print(step(np.ones(3)))
    """
    program = dedent(program).lstrip()
    (finding,) = explain_quickly(tmp_path, program).report["findings"]
    fixed = explain_quickly(tmp_path, with_edits(program, finding["edits"]))
    assert fixed.stdout.strip() == "1.5"


def test_the_fix_lets_kept_state_go_on_being_updated(tmp_path):
    program = """
        import numpy as np
        def advance(arrays):
            for array in arrays:
                array += 1
        class Tracker:
            def start(self, point):
                self.state = {"at": point}
            def step(self):
                advance([self.state["at"]])
        origin, tracker = np.zeros(2), Tracker()
        tracker.start(origin)
        tracker.step()
        print(tracker.state["at"].sum(), origin.sum())
    """
    write(tmp_path, program)
    proof = tool(tmp_path, "bisect", "--until", "2.0 0.0", "program.py").stdout
    assert '+        self.state = {"at": point.copy()}' in proof
