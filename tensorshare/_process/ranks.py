"""This process's place among those that a launcher has started side by side."""

from __future__ import annotations

import os
from typing import NamedTuple

# The innermost launcher comes first: mpirun and torchrun are themselves started by SLURM.
_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PMIX_RANK", "SLURM_NTASKS"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
)
_SPECIAL_STEPS = 0xFFFFFFF0  # from here up: a batch script, or the shell of `salloc`


class Rank(NamedTuple):
    number: int
    is_alone: bool


def _is_launched(variable: str) -> bool:
    """Whether a launcher has set this variable for this very process."""
    if variable == "RANK":  # that name is too common to go by alone
        return "WORLD_SIZE" in os.environ
    if variable == "SLURM_PROCID":  # a batch script has it too, and only `srun` starts a step
        step = os.environ.get("SLURM_STEP_ID", os.environ.get("SLURM_STEPID", ""))
        return step.isdecimal() and int(step) < _SPECIAL_STEPS
    return True


def own_rank() -> Rank | None:
    for rank, size in _VARIABLES:
        number = os.environ.get(rank, "")
        if number.isdecimal() and _is_launched(rank):
            return Rank(int(number), number == "0" and os.environ.get(size, "1") == "1")
    return None
