"""The chart_review graph's tool."""
