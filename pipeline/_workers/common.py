"""What holds for worker processes and for Ray's actors alike."""

import os
import sys

#: Work is reported once it has killed this many that had nothing else to do.
MOST_DEATHS = 3
#: How often a wait looks whether its pass was cancelled.
POLL_SECONDS = 0.05


def import_paths() -> list[str]:
    """For a process that may start in another folder."""
    return [os.path.abspath(path) for path in sys.path if isinstance(path, str)]
