"""Signing in to a mailbox with OAuth, through Microsoft's and Google's own libraries."""
