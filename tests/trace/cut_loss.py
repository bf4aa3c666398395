import torch

weight = torch.ones(2, requires_grad=True)
penalty = (weight**2).sum().item()
loss = weight.sum() + penalty
loss.backward()
