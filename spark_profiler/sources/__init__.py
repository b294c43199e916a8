"""Opening a source as one snapshot. Only `options`, `storage` and `locate` work without Spark."""
