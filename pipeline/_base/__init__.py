"""Argument checks, errors and facts about the machine, which every layer uses."""
