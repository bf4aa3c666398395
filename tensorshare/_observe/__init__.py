"""Watching a running program: rewriting, probes, sampling and child processes."""
