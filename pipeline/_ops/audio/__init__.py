"""Audio ops."""
