"""Lets traced code use Pillow's 8-bit images, with Pillow's pixels."""

from . import colours, filters, geometry, opening, tones  # noqa: F401
