"""Whether an operation shared or copied, and why."""
