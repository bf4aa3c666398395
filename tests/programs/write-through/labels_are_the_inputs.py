import torch

# --- faulty ---
tokens = torch.tensor([[4, 2, 0]])
batch = {"inputs": tokens, "labels": tokens}  # <-
batch["labels"][batch["labels"] == 0] = -100
print("symptom:", batch["inputs"].min().item() < 0, batch["labels"].sum())

# --- innocent twin ---
tokens = torch.tensor([[4, 2, 0]])
batch = {"inputs": tokens, "labels": tokens.clone()}
batch["labels"][batch["labels"] == 0] = -100
print("symptom:", batch["inputs"].min().item() < 0, batch["labels"].sum())
