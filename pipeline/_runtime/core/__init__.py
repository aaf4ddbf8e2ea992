"""What all iterators share: the iterator interface, programs, and values in and out of Python."""
