"""Builds native iterators from a physical plan's operators."""

from . import (  # noqa: F401 - each registers its builders
    batching,
    caching,
    combine,
    distributed,
    filters,
    generator,
    interleave,
    maps,
    pack,
    prefetch,
    scan,
    segments,
    shuffles,
    sources,
)
from .registry import build

__all__ = ["build"]
