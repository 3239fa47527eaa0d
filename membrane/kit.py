"""For building a graph of your own on Membrane's shell. What is exported here is public."""

from membrane.errors import Outage
from membrane.nodes.case_file import CaseFile
from membrane.nodes.definition import Builder
from membrane.nodes.editing import Editor
from membrane.nodes.run import Run
from membrane.policy.outgoing import Prose, Recipient
from membrane.runtime.declarations import Declare
from membrane.runtime.kit import Kit
from membrane.state.base import Json, Reason
from membrane.state.editing import Control
from membrane.state.graph import CaseState, State, Update
from membrane.state.money import Money
from membrane.state.proposal import Action, Change, Confirmation, Fact, Proposal
from membrane.state.verdict import Question
from membrane.tools.tiers import Declined, OutOfScope

__all__ = [
    "Action",
    "Builder",
    "CaseFile",
    "CaseState",
    "Change",
    "Confirmation",
    "Control",
    "Declare",
    "Declined",
    "Editor",
    "Fact",
    "Json",
    "Kit",
    "Money",
    "OutOfScope",
    "Outage",
    "Proposal",
    "Prose",
    "Question",
    "Reason",
    "Recipient",
    "Run",
    "State",
    "Update",
]
