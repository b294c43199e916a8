"""What changed between two profiles, beyond what chance would explain."""
