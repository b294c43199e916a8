"""JSON Lines and JSON arrays, read by Spark under a schema that loses nothing."""
