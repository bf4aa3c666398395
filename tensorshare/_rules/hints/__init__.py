"""Rules about code that is correct, but slower or larger than it needs to be."""
