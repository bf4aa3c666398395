"""Rules about a model as a whole: one that is taken for two, and ties that come apart."""
