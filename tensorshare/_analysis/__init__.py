"""Layouts, overlap and verdicts. Plain values only: nothing here sees a live object."""
