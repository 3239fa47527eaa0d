"""Membrane's guarantees for an agent of your own. What is exported here is public."""

from membrane import extras

extras.require("agent", "MembraneMiddleware")

from membrane.errors import Outage
from membrane.middleware.guard import MembraneMiddleware
from membrane.middleware.records import Decision
from membrane.middleware.tools import idempotency_key
from membrane.tools.tiers import Declined

__all__ = ["Decision", "Declined", "MembraneMiddleware", "Outage", "idempotency_key"]
