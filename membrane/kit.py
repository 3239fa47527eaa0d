"""For building a graph of your own on Membrane's shell. What is exported here is public."""

from membrane.errors import Outage
from membrane.nodes.run import Run
from membrane.policy.outgoing import Prose
from membrane.policy.tasks.skills import Recipient
from membrane.runtime.kit import Kit
from membrane.state.graph import CaseState
from membrane.state.money import Money
from membrane.state.proposal import Action
from membrane.tools.tiers import Declined

__all__ = ["Action", "CaseState", "Declined", "Kit", "Money", "Outage", "Prose", "Recipient", "Run"]
