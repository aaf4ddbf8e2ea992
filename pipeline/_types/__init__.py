"""Element specs and options, and elements as Python values."""
