"""Gates: rules decided on exact figures, the rows that break them, and drafts of rules."""
