import json

import numpy as np
import pandas as pd
import pytest
from running import ROOT, explain_quickly, python

from tensorshare import compare


@pytest.mark.skipif(pd.__version__ < "3", reason="its tests were of both modes of copying")
def test_verdicts_agree_with_the_tests_that_pandas_ships(tmp_path):
    plugins = "-p", "pandas_oracle", "-p", "no:cacheprovider"
    tests = "--pyargs", "pandas.tests.copy_view"
    run = python(tmp_path, "-m", "pytest", *plugins, *tests, PYTHONPATH=str(ROOT / "tests"))
    verdicts = json.loads((tmp_path / "verdicts.json").read_text())
    assert verdicts["wrong"] == [], run.stdout
    assert min(verdicts["agreed"]["shared"], verdicts["agreed"]["copied"]) > 100


def test_some_columns_as_an_array(tmp_path):
    text = """
        import numpy as np, pandas as pd
        frame = pd.DataFrame(np.ones((50, 4)), columns=list("abcd"))
        for columns in (["a", "b"], ["b", "c"]) * 20:
            values = frame[columns].to_numpy()
        print(np.shares_memory(values, frame["b"].to_numpy()))
    """
    run = explain_quickly(tmp_path, text)
    assert {row["memory"] for row in run.rows("frame[columns].to_numpy()")} == {"shared"}
    assert run.stdout == "True\n"


@pytest.mark.parametrize(
    "column", [pd.arrays.SparseArray([0.0, 1.0]), pd.arrays.IntervalArray.from_breaks([0, 1, 2])]
)
def test_a_column_that_is_made_of_several_arrays(column):
    frame = pd.DataFrame({"odd": column, "plain": np.ones(2)})
    assert compare(frame, frame.copy()).memory == "copied"
    assert compare(frame, frame["odd"]).memory == "shared"
