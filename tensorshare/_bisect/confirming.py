"""The order of the runs that confirm a change, which is what makes a proof of it.

A program may pass or fail for reasons of its own: at random, on every other run, or from the fifth
run on. Whatever its outcomes are, they agree with at most one order of changed and unchanged runs.
The order is drawn from `ORDERS` by the operating system, so such a program meets it by chance at
most once in `len(ORDERS)` tries, which is 912.
"""

from __future__ import annotations

import itertools
import secrets

RUNS = 10
AT_LEAST = 3  # of each kind

Order = tuple[bool, ...]  # whether each run has the change
ORDERS: list[Order] = [
    order
    for order in itertools.product((False, True), repeat=RUNS)
    if AT_LEAST <= sum(order) <= RUNS - AT_LEAST
]


def draw_order() -> Order:
    return secrets.choice(ORDERS)
