"""The bounded loop, in which a model calls tools."""
