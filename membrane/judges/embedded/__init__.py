"""The judge that needs no API key."""

BACKGROUND = "other"  # Examples of what people write whatever their reason. Never suggested.
