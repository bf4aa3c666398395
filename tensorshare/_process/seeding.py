"""Makes the runs that `whatif` compares draw the same random numbers."""

from __future__ import annotations

import itertools
import random
from typing import Any

from .._instrument.importing import after_import
from .._system.processes import after_fork

SEED = 0


def seed_everything() -> None:
    """Before the program starts, so that a seed of its own still decides."""
    entropy = random.Random(SEED)
    forks = itertools.count(1)
    latest = [SEED]

    def seed_numpy(module: Any) -> None:
        module.bit_generator.randbits = entropy.getrandbits  # which `default_rng()` draws from
        module.seed(SEED)

    def count_a_fork() -> None:
        latest[0] = next(forks)

    def seed_the_child() -> None:
        """Python has just given it a seed from the system. Each child gets other numbers."""
        random.seed(latest[0])
        entropy.seed(f"{entropy.random()} {latest[0]}")

    random.seed(SEED)
    after_import("numpy.random", seed_numpy)
    after_import("torch", lambda torch: torch.manual_seed(SEED))
    after_fork(seed_the_child, before=count_a_fork)
