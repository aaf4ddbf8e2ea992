"""Random pipelines, under sanitizers and mishaps. `make stress` builds and runs it."""
