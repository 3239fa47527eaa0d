"""Shops, each with a policy page and a week of mail that a model invented without seeing Membrane."""
