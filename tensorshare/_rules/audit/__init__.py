"""The rule that compares a run with a saved audit."""
