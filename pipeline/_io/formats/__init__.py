"""Parsers and writers of file formats."""
