"""A VAE's encoder learns from its KL term alone."""

import torch
from torch import nn
from torch.distributions import Normal, kl_divergence

encoder, decoder = nn.Linear(3, 2), nn.Linear(2, 3)
optimizer = torch.optim.SGD([*encoder.parameters(), *decoder.parameters()], lr=0.1)


def train(draw):
    for x in torch.randn(4, 3):
        posterior = Normal(encoder(x), 1.0)
        latent = draw(posterior)
        loss = (decoder(latent) - x).square().sum() + kl_divergence(posterior, Normal(0, 1)).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print("symptom:", not latent.requires_grad)


# --- faulty ---
train(lambda posterior: posterior.sample())  # <-
# --- innocent twin ---
train(lambda posterior: posterior.rsample())
