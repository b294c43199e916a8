"""Keys, functional dependencies, inclusions and relationships. `docs/internals.md` explains the method."""
