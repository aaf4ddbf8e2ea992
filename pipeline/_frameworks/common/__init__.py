"""What the loaders share: epochs, ranks and checkpoints."""
