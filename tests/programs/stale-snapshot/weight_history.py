"""Logged weights all show the last step. Its twin logs a loss, which is new each time."""

import torch

w = torch.ones(3, requires_grad=True)
optimizer = torch.optim.Adam([w], lr=0.1)
log = {}
# --- faulty ---
for step in range(6):
    optimizer.zero_grad()
    (w**2).sum().backward()
    optimizer.step()
    log[step] = w.detach().cpu().numpy()  # <-
print("symptom:", log[0][0] == log[5][0])
# --- innocent twin ---
for step in range(6):
    optimizer.zero_grad()
    loss = (w**2).sum()
    loss.backward()
    optimizer.step()
    log[step] = loss.detach().cpu().numpy()
print("symptom:", log[0] == log[5])
