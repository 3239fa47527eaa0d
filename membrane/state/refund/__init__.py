"""The refund graph's data."""
