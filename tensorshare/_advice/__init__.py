"""Conversion calls, really run: behind `matrix`, `advise` and the hints."""
