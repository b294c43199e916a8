"""What is usual for a table: its figures, and the bands that their own history gives them. It needs no Spark."""
