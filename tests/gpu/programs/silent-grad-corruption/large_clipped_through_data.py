"""A saved activation is clipped through `.data`."""

import torch

torch.manual_seed(0)
weight = torch.randn(512, device="cuda", requires_grad=True)
gate = torch.sigmoid(weight)
loss = gate.sum()
# --- faulty ---
shown = gate.data
shown.clamp_(0.4, 0.6)  # <-
loss.backward()
truth = torch.sigmoid(weight.detach())
print("symptom:", not torch.allclose(weight.grad, truth * (1 - truth), atol=1e-6))

# --- innocent twin ---
shown = gate.detach().clone()
shown.clamp_(0.4, 0.6)
loss.backward()
truth = torch.sigmoid(weight.detach())
print("symptom:", not torch.allclose(weight.grad, truth * (1 - truth), atol=1e-6))
