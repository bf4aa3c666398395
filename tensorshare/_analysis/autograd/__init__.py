"""Graphs, cuts and models. `graphs.py` and `models.py` need torch."""
