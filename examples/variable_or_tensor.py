"""Variable or tensor? Variable now returns a tensor: the same memory, cut from the graph."""

import torch
from torch.autograd import Variable

weight = torch.ones(3, requires_grad=True)
wrapped = Variable(weight, requires_grad=True)
detached = weight.detach()
cloned = weight.clone()

wrapped.sum().backward()
print(type(wrapped).__name__, "- gradient of the source:", weight.grad)
