"""Worker processes for Python functions."""
