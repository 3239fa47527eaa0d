"""A research draft, for a page."""
