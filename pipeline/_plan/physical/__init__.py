"""The physical plan: its operators, lowering to them, and `explain`."""
