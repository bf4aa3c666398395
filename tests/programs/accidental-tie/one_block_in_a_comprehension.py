"""A block made once is listed for every depth. Its twin says that it means to."""

from torch import nn

block = nn.Linear(2, 2)
# --- faulty ---
stack = nn.Sequential(*[block for _ in range(4)])  # <-
print("symptom:", len(list(stack.parameters())) == 2)
# --- innocent twin ---
# The weights are shared across depth.
stack = nn.Sequential(*[block for _ in range(4)])
print("symptom:", len(list(stack.parameters())) != 2)
