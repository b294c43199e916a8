"""Parquet and CSV as destinations of rows."""
