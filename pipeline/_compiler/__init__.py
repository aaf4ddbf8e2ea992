"""Compiles Python functions to native programs."""
