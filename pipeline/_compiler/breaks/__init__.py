"""Graph breaks: runs the pure parts of a function natively, and the rest as Python."""
