"""Benchmarks beside other loaders. docs/benchmarks.md gives the method."""
