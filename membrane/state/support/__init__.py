"""The support graph's data."""
