"""A table made by `expand` has one row, however many it shows."""

import torch

table = torch.zeros(4).expand(3, 4)
# --- faulty ---
table[1].copy_(torch.arange(4.0))  # <-
print("symptom:", table[0].sum().item() != 0)
# --- innocent twin ---
table = table.contiguous()
table[1].copy_(torch.arange(4.0))
print("symptom:", table[0].sum().item() != 0)
