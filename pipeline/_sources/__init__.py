"""File systems and formats. Nothing here knows the graph."""
