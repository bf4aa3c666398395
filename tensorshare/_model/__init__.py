"""Layouts, overlap, sites and events. Plain values only: nothing here sees a live object."""
