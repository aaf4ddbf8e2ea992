"""Static analysis of the user's Python: what it can reach, its digest and its random draws."""
