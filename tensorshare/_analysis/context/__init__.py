"""What every inspection draws on: the sampler, the lasting state and the replay."""
