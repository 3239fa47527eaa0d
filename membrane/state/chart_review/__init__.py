"""The chart_review graph's data."""
