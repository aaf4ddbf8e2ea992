"""Traces a Python function to the IR, or says why it cannot."""
