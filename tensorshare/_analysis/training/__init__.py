"""Keeps the ledger of training. It imports torch, so is loaded only once the program has."""
