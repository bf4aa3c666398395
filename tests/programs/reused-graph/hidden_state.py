"""The state of an LSTM goes on into the next batch, with its graph."""

import torch
from torch import nn

cell = nn.LSTMCell(2, 2)
optimizer = torch.optim.SGD(cell.parameters(), lr=0.1)
state = torch.zeros(2), torch.zeros(2)
# --- faulty ---
for batch in torch.randn(3, 4, 2):
    optimizer.zero_grad()
    for x in batch:
        state = cell(x, state)  # <-
    state[0].sum().backward()
    optimizer.step()
# --- innocent twin ---
for batch in torch.randn(3, 4, 2):
    optimizer.zero_grad()
    state = state[0].detach(), state[1].detach()
    for x in batch:
        state = cell(x, state)
    state[0].sum().backward()
    optimizer.step()
