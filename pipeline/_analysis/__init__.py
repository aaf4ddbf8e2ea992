"""What can be learnt of the user's Python without running it."""
