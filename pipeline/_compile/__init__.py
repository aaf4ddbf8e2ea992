"""Programs: a graph of typed operations, its rewrites, and its encoding for the executor."""
