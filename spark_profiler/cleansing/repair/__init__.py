"""Mending cells from what the rest of the table says."""
