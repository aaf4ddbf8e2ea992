"""The typed graph, and what else is inferred from a logical graph."""
