"""Reports as one HTML file. Python decides what is said, in `blocks`, and the scripts in `assets` only lay that out."""
