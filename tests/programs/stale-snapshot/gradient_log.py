"""Kept gradients are one buffer, zeroed and filled again. With set_to_none each is new."""

import torch

w, gradients = torch.ones(3, requires_grad=True), []
optimizer = torch.optim.SGD([w], lr=0.1)


def run(set_to_none):
    for _ in range(5):
        optimizer.zero_grad(set_to_none=set_to_none)
        (w**2).sum().backward()
        gradients.append(w.grad)  # <-
        optimizer.step()
    print("symptom:", torch.stack(gradients).std(0).sum().item() == 0)


# --- faulty ---
run(False)
# --- innocent twin ---
run(True)
