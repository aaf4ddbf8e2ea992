"""`pipeline.torch.DataLoader`. Unlike the other folders, this one imports torch."""
