"""The public ops: each is a shape rule and a kernel's name, or NumPy over other ops."""
