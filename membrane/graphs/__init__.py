"""The built-in graphs' flow charts, one a file."""
