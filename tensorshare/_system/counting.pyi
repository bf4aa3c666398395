from collections.abc import Callable

def install(interface: object) -> None:
    """Begin to count. `interface` is NumPy's `_ARRAY_API`."""

def take() -> int:
    """The bytes that this thread has allocated since it last asked."""

def call_soon(function: Callable[[], object]) -> None:
    """Have the main thread call it, between two of its instructions."""
