"""Primary and foreign keys of undocumented tables."""
