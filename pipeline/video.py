"""Video: exact frames by their numbers, random clips, and augmenting a clip as one.

Each op works in a mapped function, and also on its own.
"""

from ._ops.video import decode_video, for_all_frames, info, random_clip

__all__ = ["decode_video", "for_all_frames", "info", "random_clip"]
