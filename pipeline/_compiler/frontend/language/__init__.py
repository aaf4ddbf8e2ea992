"""What traced code may do with Python's objects, statements and standard library."""
