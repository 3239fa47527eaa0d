"""The rules of chart review."""
