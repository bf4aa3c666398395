"""A prefetcher does not wait for its stream."""

import torch


# --- faulty ---
class Prefetcher:
    def __init__(self, batches):
        self.batches, self.stream = iter(batches), torch.cuda.Stream()
        self.preload()

    def preload(self):
        batch = next(self.batches, None)
        with torch.cuda.stream(self.stream):
            self.upcoming = None if batch is None else batch.cuda(non_blocking=True)

    def take(self):
        batch = self.upcoming
        if batch is not None:
            batch.record_stream(torch.cuda.current_stream())
            self.preload()
        return batch


torch.ones(40_000_000, device="cuda").min()
loader = Prefetcher([torch.full((40_000_000,), i + 1.0).pin_memory() for i in range(6)])
lowest = []
while (batch := loader.take()) is not None:
    lowest.append(batch.min())  # <-
print("symptom:", torch.stack(lowest).tolist() != [1, 2, 3, 4, 5, 6])


# --- innocent twin ---
class Prefetcher:
    def __init__(self, batches):
        self.batches, self.stream = iter(batches), torch.cuda.Stream()
        self.preload()

    def preload(self):
        batch = next(self.batches, None)
        with torch.cuda.stream(self.stream):
            self.upcoming = None if batch is None else batch.cuda(non_blocking=True)

    def take(self):
        torch.cuda.current_stream().wait_stream(self.stream)
        batch = self.upcoming
        if batch is not None:
            batch.record_stream(torch.cuda.current_stream())
            self.preload()
        return batch


torch.ones(40_000_000, device="cuda").min()
loader = Prefetcher([torch.full((40_000_000,), i + 1.0).pin_memory() for i in range(6)])
lowest = []
while (batch := loader.take()) is not None:
    lowest.append(batch.min())
print("symptom:", torch.stack(lowest).tolist() != [1, 2, 3, 4, 5, 6])
