"""Features are freed while the default stream has yet to read them."""

import torch

side = torch.cuda.Stream()
weights = torch.randn(8192, 8192, device="cuda")
source = [torch.full((1024,), float(i)).pin_memory() for i in range(8)]


# --- faulty ---
def fetch(i):
    with torch.cuda.stream(side):
        features = source[i].to("cuda", non_blocking=True)  # <-
    torch.cuda.current_stream().wait_stream(side)
    return features


def step(i):
    features = fetch(i)
    weights @ weights
    return features.mean()  # <-


means = [step(i) for i in range(8)]
print("symptom:", torch.stack(means).tolist() != list(range(8)))


# --- innocent twin ---
def fetch(i):
    with torch.cuda.stream(side):
        features = source[i].to("cuda", non_blocking=True)
    torch.cuda.current_stream().wait_stream(side)
    features.record_stream(torch.cuda.current_stream())
    return features


def step(i):
    features = fetch(i)
    weights @ weights
    return features.mean()


means = [step(i) for i in range(8)]
print("symptom:", torch.stack(means).tolist() != list(range(8)))
