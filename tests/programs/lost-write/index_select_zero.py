"""`index_select` gathers, so zeroing its result does nothing. `narrow` is a view."""

import torch

table = torch.ones(5, 2)
# --- faulty ---
table.index_select(0, torch.tensor([1, 2])).zero_()  # <-
print("symptom:", table.sum().item() == 10)
# --- innocent twin ---
table.narrow(0, 1, 2).zero_()
print("symptom:", table.sum().item() == 10)
