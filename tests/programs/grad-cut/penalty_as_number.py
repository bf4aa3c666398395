"""A penalty enters the loss as a Python number. Its twin only logs it."""

import torch

w = torch.ones(3, requires_grad=True)
optimizer = torch.optim.SGD([w], lr=0.1)


def penalty(weights):
    return weights.abs().sum().item()  # <-


# --- faulty ---
loss = (w * 0).sum() + 0.1 * penalty(w)
loss.backward()
optimizer.step()
print("symptom:", w.grad.abs().sum().item() == 0)
# --- innocent twin ---
loss = (w * 0).sum() + 0.1 * w.abs().sum()
logged = loss.item() + penalty(w)
loss.backward()
optimizer.step()
print("symptom:", w.grad.abs().sum().item() == 0)
