"""Where the time goes: recording, diagnosis, reports and timelines."""
