"""Many of torch's layers, trained with each of its optimizers."""

import copy

import torch
from torch import nn, optim
from torch.nn.utils import parametrizations, prune, rnn

torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 16, padding_idx=0)
        self.convolution = nn.Sequential(
            nn.Conv1d(16, 16, 3, padding=1), nn.BatchNorm1d(16), nn.ReLU(inplace=True), nn.Dropout()
        )
        self.attention = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.recurrence = nn.LSTM(16, 16, batch_first=True)
        self.mix = parametrizations.spectral_norm(nn.Linear(16, 16))
        self.head = nn.LazyLinear(20)

    def forward(self, tokens):
        x = self.convolution(self.embedding(tokens).transpose(1, 2)).transpose(1, 2)
        packed = rnn.pack_padded_sequence(self.attention(x), [8, 7, 5, 5], batch_first=True)
        x, _ = rnn.pad_packed_sequence(self.recurrence(packed)[0], batch_first=True)
        return self.head(self.mix(x))


tokens = torch.randint(20, (4, 8))
NAMES = "SGD Adam AdamW Adamax NAdam RAdam RMSprop Rprop Adagrad Adadelta ASGD Adafactor LBFGS"
for name in NAMES.split():
    model = Net()
    model(tokens)
    optimizer = getattr(optim, name)(model.parameters(), lr=0.01)
    schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)
    average = optim.swa_utils.AveragedModel(model)

    def closure(model=model, optimizer=optimizer):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        return loss

    for _ in range(2 if name == "LBFGS" else 20):
        loss = optimizer.step(closure)
        schedule.step()
        average.update_parameters(model)
    optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    model.load_state_dict(average.module.state_dict())
    prune.l1_unstructured(model.head, "weight", 0.5)
    print(name, loss.item(), model.double().eval()(tokens).sum().item())
