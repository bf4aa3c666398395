import copy

from torch import nn


def blend(target, source):
    weights = source.state_dict()
    for key, slow in target.state_dict().items():
        slow.mul_(0.9)
        slow.add_(0.1 * weights[key])


# --- faulty ---
online = nn.Linear(2, 2)
target = online.requires_grad_(False)  # <-
before = online.weight.tolist()
blend(target, online)
print("symptom:", online.weight.tolist() != before or not online.weight.requires_grad)

# --- innocent twin ---
online = nn.Linear(2, 2)
target = copy.deepcopy(online).requires_grad_(False)
before = online.weight.tolist()
blend(target, online)
print("symptom:", online.weight.tolist() != before or not online.weight.requires_grad)
