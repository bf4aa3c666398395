"""Thresholding a NumPy view destroys the probabilities. Its twin compares instead."""

import torch

probabilities, truth = torch.tensor([0.2, 0.7, 0.9]), torch.tensor([0.0, 1.0, 1.0])


# --- faulty ---
def accuracy(p):
    guess = p.cpu().numpy()
    guess[guess >= 0.5] = 1  # <-
    guess[guess < 0.5] = 0  # <-
    return (guess == truth.numpy()).mean()


score = accuracy(probabilities)
print("symptom:", (probabilities - truth).abs().sum().item() == 0)


# --- innocent twin ---
def accuracy(p):
    guess = (p >= 0.5).float().numpy()
    guess[guess < 0.5] = 0
    return (guess == truth.numpy()).mean()


score = accuracy(probabilities)
print("symptom:", (probabilities - truth).abs().sum().item() == 0)
