"""How does a list get into a slice of an existing tensor, and with how many copies?"""

import array

import torch

target, values = torch.zeros(6), [1.0, 2.0]
try:
    target[0:2] = values
except TypeError as error:
    print(error)

target[0:2] = torch.tensor(values)  # two copies: into a new tensor, and then into the slice
target.numpy()[2:4] = values  # one: NumPy reads the list straight into the tensor's memory
packed = array.array("f", values)
target[4:6] = torch.frombuffer(packed, dtype=torch.float32)  # one, if it is packed already
print(target)
