"""L-BFGS calls its closure many times in one step, so the closure has to clear."""

import torch

point = torch.zeros(2, requires_grad=True)
optimizer = torch.optim.LBFGS([point], lr=0.5, max_iter=6)


def loss():
    return (point - 3).pow(4).sum()


# --- faulty ---
def closure():
    value = loss()
    value.backward()  # <-
    return value


optimizer.step(closure)
print("symptom:", not loss() < 10)


# --- innocent twin ---
def closure():
    optimizer.zero_grad()
    value = loss()
    value.backward()
    return value


optimizer.step(closure)
print("symptom:", not loss() < 10)
