"""The refund desk's own files."""
