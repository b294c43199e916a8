"""Fuzzy matching. `docs/lookup.md` explains the similarity, and `docs/internals.md` the joins."""
