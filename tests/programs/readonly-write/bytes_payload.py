"""A tensor over `bytes` is scaled in place. Its twin owns a bytearray."""

import numpy as np
import torch

payload = np.arange(8, dtype=np.float32).tobytes()


# --- faulty ---
def decode(raw):
    samples = torch.frombuffer(raw, dtype=torch.float32)
    samples.mul_(2)  # <-
    return samples


decode(payload)
print("symptom:", np.frombuffer(payload, np.float32)[1] != 1)
# --- innocent twin ---
samples = torch.frombuffer(bytearray(payload), dtype=torch.float32)
samples.mul_(2)
print("symptom:", np.frombuffer(payload, np.float32)[1] != 1)
