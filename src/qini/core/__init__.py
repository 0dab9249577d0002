"""What every measure stands on: one sort, one tally, one linearization and one variance."""

__version__ = "0.2.0"
