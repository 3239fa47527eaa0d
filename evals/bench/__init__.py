"""Membrane beside a `create_agent` refund agent, and beside itself at scale.

What keeps it fair is said where it is done: `agent` and `durable` for the baselines, `model` for the path that they
take, `sides` for what all share, and each measure's module for what is counted.
"""
