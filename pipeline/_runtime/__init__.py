"""The native iterators, and what moves values between them and Python. It knows no graph."""
