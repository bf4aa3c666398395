"""A pytest plugin that holds our verdicts against pandas' own tests of copies and views.

    pytest -p pandas_oracle --pyargs pandas.tests.copy_view

Those tests take an array out of each of two tables with `get_array`, and ask `np.shares_memory`.
Each such question is put to `compare` too, about the tables themselves.
"""

import json
import os
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pandas.tests.copy_view import util

import tensorshare

_get_array, _shares_memory = util.get_array, np.shares_memory
_holders = {}  # by the id of each array that was taken out, until the question about it
agreed, wrong = Counter(), []


def get_array(obj, col=None):
    array = _get_array(obj, col)
    _holders[id(array)] = obj, col
    return array


def _holder_of(array):
    """The array itself, if its table has been given another since."""
    obj, col = _holders.get(id(array), (None, None))
    is_current = obj is not None and _shares_memory(array, _get_array(obj, col))
    return obj if is_current else array


def _columns(obj):
    if not isinstance(obj, pd.DataFrame):
        return [obj._values] if isinstance(obj, pd.Series | pd.Index) else [obj]
    return [obj._get_column_array(number) for number in range(obj.shape[1])]


def shares_memory(a, b, **options):
    shares = _shares_memory(a, b, **options)
    if options:  # the question is ours
        return shares
    one, other = _holder_of(a), _holder_of(b)
    _holders.clear()
    verdict = tensorshare.compare(one, other).memory
    if shares:
        is_right = verdict in ("shared", "aliased")
    elif len(_columns(one)) == len(_columns(other)) == 1 and isinstance(a, np.ndarray):
        is_right = verdict in ("copied", "disjoint")
    else:  # another column may share
        is_right = verdict != "unknown"
    if is_right:
        agreed[str(verdict)] += 1
    else:
        wrong.append(f"{os.environ['PYTEST_CURRENT_TEST']}: {shares}, and we said {verdict}")
    return shares


util.get_array, np.shares_memory = get_array, shares_memory


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish():
    with open("verdicts.json", "w") as file:
        json.dump({"agreed": agreed, "wrong": wrong}, file, indent=1)
