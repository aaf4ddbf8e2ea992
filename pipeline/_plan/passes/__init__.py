"""The passes over a physical plan. `planner.PASSES` lists them in order."""
