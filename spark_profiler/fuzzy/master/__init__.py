"""What a master table needs beyond one grouping: ids that last, a person's decisions, and explanations."""
