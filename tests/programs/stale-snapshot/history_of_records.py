"""A logger's records all point at one running mean."""

import torch


class Logger:
    def __init__(self):
        self.records = []

    def log(self, **fields):
        self.records.append(fields)  # <-


logger, mean = Logger(), torch.zeros(2)
# --- faulty ---
for step in range(6000):
    mean.mul_(0.99).add_(0.01 * step)
    if step % 1000 == 999:
        logger.log(step=step, mean=mean.numpy())
print("symptom:", len({record["mean"][0] for record in logger.records}) == 1)
# --- innocent twin ---
for step in range(6000):
    mean.mul_(0.99).add_(0.01 * step)
    if step % 1000 == 999:
        logger.log(step=step, mean=mean.tolist())
print("symptom:", len({record["mean"][0] for record in logger.records}) == 1)
