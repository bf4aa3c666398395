"""Hidden states made with `expand` are updated row by row. Its twin repeats them."""

import torch

initial = torch.zeros(1, 3)


def advance(states):
    for i in range(4):
        states[i] += i  # <-
    print("symptom:", states[0, 0].item() != 0)


# --- faulty ---
advance(initial.expand(4, -1))
# --- innocent twin ---
advance(initial.repeat(4, 1))
