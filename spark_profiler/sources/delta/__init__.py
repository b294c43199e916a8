"""Delta tables: the source, the reader of their log, and what is asked of Delta by SQL."""
