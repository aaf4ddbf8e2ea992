"""The planner, which turns a logical graph into a physical plan."""
