"""Rules about autograd and optimizers."""
