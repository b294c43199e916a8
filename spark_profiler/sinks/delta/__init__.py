"""Delta tables as destinations of rows."""
