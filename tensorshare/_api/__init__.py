"""The other doors into the observer: the decorator, assertions, pytest and IPython."""
