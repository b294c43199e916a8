"""Gates: rules decided on exact metrics, the rows that break them, and suggested rules."""
