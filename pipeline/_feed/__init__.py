"""Hands elements to training frameworks, which are imported only when used."""
