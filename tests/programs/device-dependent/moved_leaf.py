import torch

device = "cuda" if torch.cuda.is_available() else "cpu"

# --- faulty ---
start = torch.zeros(3, requires_grad=True)
latent = start.to(device)  # <-
optimizer = torch.optim.SGD([latent], lr=0.1)

# --- innocent twin ---
start = torch.zeros(3, requires_grad=True)
latent = start.detach().to(device).requires_grad_()
optimizer = torch.optim.SGD([latent], lr=0.1)
