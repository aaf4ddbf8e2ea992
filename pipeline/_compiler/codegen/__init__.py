"""Schedules the IR, fuses it, and encodes it for the executor."""
