"""Saved states: their format, the data that they are of, and moving them between ranks."""
