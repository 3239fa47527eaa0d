"""Recorded cases, decided again."""
