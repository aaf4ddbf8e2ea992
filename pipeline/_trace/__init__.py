"""Turns a Python function into a program, or says why it cannot."""
