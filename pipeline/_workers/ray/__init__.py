"""Ray actors for `distribute`."""
