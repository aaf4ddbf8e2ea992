"""Rewrites of graphs and plans."""
