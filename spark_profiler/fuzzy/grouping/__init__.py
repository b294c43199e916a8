"""Fuzzy grouping: candidates are compared, linked into clusters, and gathered around canonical records."""
