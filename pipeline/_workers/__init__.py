"""Runs work in worker processes or Ray actors. Nothing here depends on the graph."""
