import torch

x = torch.ones(2, requires_grad=True)
w = torch.full((2,), 3.0, requires_grad=True)

# --- faulty ---
y = (x * w).sum()
w.data = w.data.sign()  # <-
y.backward()
print("symptom:", x.grad[0].item() != 3)

# --- innocent twin ---
y = (x * w).sum()
w.data = w.data.clone()
y.backward()
print("symptom:", x.grad[0].item() != 3)
