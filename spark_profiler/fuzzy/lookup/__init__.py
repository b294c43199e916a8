"""Fuzzy lookup: each input's candidates come from an index of the reference, and the most similar ones win."""
