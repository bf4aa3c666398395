import copy

import torch
from torch import nn

# --- faulty ---
encoder, gain = nn.Linear(2, 2), nn.Linear(2, 2)
encoder.gain = gain
encoder.register_forward_hook(lambda layer, _, out, gain=gain: gain(out))
frozen = copy.deepcopy(encoder)  # <-
x = torch.ones(2)
before = frozen(x).tolist()
gain.bias.data.add_(1)
print("symptom:", frozen(x).tolist() != before)

# --- innocent twin ---
encoder, gain = nn.Linear(2, 2), nn.Linear(2, 2)
encoder.gain = gain
encoder.register_forward_hook(lambda layer, _, out: layer.gain(out))
frozen = copy.deepcopy(encoder)
x = torch.ones(2)
before = frozen(x).tolist()
gain.bias.data.add_(1)
print("symptom:", frozen(x).tolist() != before)
