"""The tasks graph's data."""
