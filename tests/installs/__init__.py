"""Each way of installing, in an environment of its own. `make test-installs` runs it."""
