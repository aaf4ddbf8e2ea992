"""The public ops. Each declares an `Op` for its kernel, or is written in NumPy over other ops."""
