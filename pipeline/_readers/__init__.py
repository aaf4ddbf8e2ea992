"""The public readers. Each checks its arguments, lists its files, and builds its nodes."""
