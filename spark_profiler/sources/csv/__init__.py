"""CSV as people save it.

Spark's reader knows no Windows encodings or title rows, and pads short rows silently. So Spark's tasks
parse the files with pyarrow: one pass checks every row and finds the types, and later passes convert.
"""
