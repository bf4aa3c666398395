import torch

layer = torch.nn.Linear(2, 1)
layer(torch.ones(2)).backward()
before = layer.bias.item()

# --- faulty ---
with torch.no_grad():
    for parameter in layer.parameters():
        parameter.sub(parameter.grad, alpha=0.1)  # <-
print("symptom:", layer.bias.item() == before)

# --- innocent twin ---
with torch.no_grad():
    for parameter in layer.parameters():
        parameter.sub_(parameter.grad, alpha=0.1)
print("symptom:", layer.bias.item() == before)
