"""Work outside this process: in worker processes, or in Ray's actors. It knows no graph."""
