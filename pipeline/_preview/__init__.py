"""`Dataset.preview`."""
