"""Settings for a whole pipeline."""

from ._types.options import Options

__all__ = ["Options"]
