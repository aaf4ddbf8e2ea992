"""The logical graph: immutable nodes, each with its parameters and inputs."""
