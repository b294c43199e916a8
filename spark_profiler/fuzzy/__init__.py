"""Record linkage: records are normalised, blocked into candidate pairs, scored, and then linked or clustered."""
