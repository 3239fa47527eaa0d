"""Measurements that a team makes before it trusts a change."""
