"""What every measure stands on: one sort, tallies, areas, influence values and intervals."""
