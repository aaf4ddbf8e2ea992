"""Iterator states: their format, the checks of their data, and moving them between ranks."""
