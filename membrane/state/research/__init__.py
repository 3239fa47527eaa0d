"""The research graph's data."""
