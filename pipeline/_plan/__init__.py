"""What nodes use to lower themselves to iterators: seeds, merged maps, rings and the report."""
