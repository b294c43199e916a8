"""Keys, functional dependencies, inclusions and relationships. `docs/design.md` explains the method."""
