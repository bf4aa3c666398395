"""A side stream reads what the default stream is still computing."""

import torch

side = torch.cuda.Stream()
with torch.cuda.stream(side):
    torch.zeros(256, device="cuda").add_(1).sum().item()
x = torch.zeros(256, device="cuda")
torch.cuda._sleep(100_000_000)
x += 1

# --- faulty ---
with torch.cuda.stream(side):
    total = x.sum()  # <-
torch.cuda.synchronize()
print("symptom:", total.item() != 256)

# --- innocent twin ---
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    total = x.sum()
torch.cuda.synchronize()
print("symptom:", total.item() != 256)
