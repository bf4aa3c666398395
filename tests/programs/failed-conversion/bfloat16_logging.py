"""NumPy has no bfloat16."""

import torch

activations = torch.ones(3).to(torch.bfloat16)
# --- faulty ---
values = activations.detach().cpu().numpy()  # <-
print("symptom:", values.sum() != 3)
# --- innocent twin ---
values = activations.half().numpy()
print("symptom:", values.sum() != 3)
