"""The support graph's tools."""
