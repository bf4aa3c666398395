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


class Rank(NamedTuple):
    number: int
    is_alone: bool


def own_rank() -> Rank | None:
    for rank, size in _VARIABLES:
        number = os.environ.get(rank, "")
        is_meant = rank != "RANK" or size in os.environ  # that name is too common to go by alone
        if number.isdecimal() and is_meant:
            return Rank(int(number), number == "0" and os.environ.get(size, "1") == "1")
    return None
