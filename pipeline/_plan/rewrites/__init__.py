"""Rewrites of the logical graph, which a loader or `distribute` asks for."""
