"""What the public ops share, and their Python forms for input that no kernel handles."""
