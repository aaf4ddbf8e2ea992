"""Settings shared by worker processes and Ray actors."""

import os
import sys

#: Work fails once it has killed this many workers that were running nothing else.
MAX_DEATHS = 3
#: How often a wait checks for cancellation.
POLL_SECONDS = 0.05


def import_paths() -> list[str]:
    """Returns `sys.path` as absolute paths, for a process that may start in another folder."""
    return [os.path.abspath(path) for path in sys.path if isinstance(path, str)]
