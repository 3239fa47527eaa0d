"""The judge that needs no API key."""
