"""`Dataset` and the readers. Each call checks its arguments and adds nodes."""
