"""Spelling correction against a list of known values."""
