"""Workflow templates, from their files."""
