"""A heap of the best checkpoints holds one model three times."""

import copy
import heapq

from torch import nn

model, heap = nn.Linear(2, 1), []


def run(take):
    for score in range(5):
        nn.init.constant_(model.bias, score)
        heapq.heappush(heap, (score, take(model.state_dict())))  # <-
    print("symptom:", len({state["bias"].item() for _, state in heap}) == 1)


# --- faulty ---
run(dict)
# --- innocent twin ---
run(copy.deepcopy)
