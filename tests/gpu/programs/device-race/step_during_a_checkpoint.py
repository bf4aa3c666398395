"""An optimizer steps while a side stream is still saving the weights."""

import torch

weight = torch.zeros(256, device="cuda", requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=1)
saved, side = torch.empty(256).pin_memory(), torch.cuda.Stream()


def train(wait):
    for step in range(5):
        optimizer.zero_grad()
        weight.sum().backward()
        wait(side)
        optimizer.step()  # <-
        if step == 2:
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                torch.cuda._sleep(100_000_000)
                saved.copy_(weight.detach(), non_blocking=True)


# --- faulty ---
train(lambda stream: None)
side.synchronize()
print("symptom:", saved.mean().item() != -3)

# --- innocent twin ---
train(torch.cuda.current_stream().wait_stream)
side.synchronize()
print("symptom:", saved.mean().item() != -3)
