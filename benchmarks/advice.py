"""The route that `advise` picks, against the fastest of those written out here."""

import array
import itertools
import struct

import numpy as np
import torch
from tabulate import tabulate

from tensorshare import advise
from tensorshare._advice.running import format_seconds, function, race

flat = itertools.chain.from_iterable
FROM_ROWS = {
    "torch.tensor": lambda x, _: torch.tensor(x),
    "FloatTensor": lambda x, _: torch.FloatTensor(x),
    "np.array": lambda x, _: torch.from_numpy(np.array(x, np.float32)),
    "np.fromiter": lambda x, _: torch.from_numpy(np.fromiter(flat(x), np.float32).reshape(-1, 5)),
    "array.array": lambda x, _: torch.frombuffer(
        array.array("f", list(flat(x))), dtype=torch.float32
    ).view(-1, 5),
    "struct.pack": lambda x, _: torch.from_numpy(
        np.ndarray((len(x), 5), "f", bytearray(struct.pack(f"{5 * len(x)}f", *flat(x))))
    ),
}
INTO_A_SLICE = {
    "torch.tensor": lambda x, into: into.copy_(torch.tensor(x)),
    "numpy store": lambda x, into: into.numpy().__setitem__(..., x),
    "array.array": lambda x, into: into.copy_(
        torch.frombuffer(array.array("f", x), dtype=torch.float32)
    ),
    "pack_into": lambda x, into: struct.pack_into(f"{len(x)}f", into.numpy(), 0, *x),
}


def row(question, size, source, into, by_hand):
    advice = advise(source, to="torch") if into is None else advise(source, into=into)
    calls = [function(advice.best.code), *by_hand.values()]
    advised, *others = (t.seconds for t in race([lambda c=c: c(source, into) for c in calls], 2))
    fastest, name = min(zip(others, by_hand, strict=True))
    ratios = f"{advised / fastest:.2f} ({name})", f"{advised / others[0]:.2f}"
    return question, f"{size:,}", format_seconds(advised), *ratios


def rows():
    for size in (5, 1000, 100_000):
        values = np.random.default_rng(0).random(size)
        yield row("rows to a tensor", size, values.reshape(-1, 5).tolist(), None, FROM_ROWS)
        yield row(
            "list into a slice", size, values.tolist(), torch.zeros(2 * size)[size:], INTO_A_SLICE
        )


if __name__ == "__main__":
    headers = ["question", "elements", "advised", "against the fastest", "against `torch.tensor`"]
    print(tabulate(sorted(rows(), key=lambda r: r[0]), headers, "github", disable_numparse=True))
