"""Loaders that hand batches to training frameworks."""
