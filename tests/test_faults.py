"""A quick slice of `make faults`."""

from dataclasses import replace

import pytest

from evals.faults import agent_faults
from evals.faults.agents import Agents
from evals.faults.contenders import Careful, Guarded, Membrane
from evals.faults.guards import first_violation
from evals.faults.matrix import ROWS, play, trial
from evals.faults.readings import Readings
from evals.faults.routine import Routine
from evals.faults.search import search
from evals.faults.stories import Stories
from evals.peers.stripe import StrictStripe

SLICE = (
    "kill -9 just after",
    "Two resumes",
    "Fork from before the",
    "`update_state`",
    "Response lost, work done",
    "A colleague refunds",
)


@pytest.mark.parametrize("row", [row for row in ROWS if row.title.startswith(SLICE)], ids=lambda row: row.title)
def test_a_fault_that_costs_a_careful_graph_money_costs_membrane_none(row, postgres):
    once = replace(row, trials=1)
    assert play(once, Membrane, "strict", None) == play(once, Membrane, "strict", postgres) == [set()]
    if row.trials == 1:  # A race may be lost by luck.
        assert play(once, Careful, "strict", None)[0] & {"paid twice", "unapproved"}


def test_every_kind_of_boundary_that_a_mail_crosses_is_found():
    row = next(row for row in ROWS if "answered by SMTP" in row.title)
    with StrictStripe() as stripe:
        _, whole = trial(row, Membrane, stripe, None)
    kinds = {kind for _, kind, _ in whole.boundaries}
    assert kinds == {"commit", "checkpoint", "checkpoint writes", "model call", "provider call", "mail"}


def test_the_state_machine_finds_nothing():
    assert first_violation(runs=10)[0] is None


def test_the_state_machine_of_readings_finds_nothing():
    assert first_violation(Readings, runs=12)[0] is None


def test_the_state_machine_of_an_orders_story_finds_nothing():
    assert first_violation(Stories, runs=8)[0] is None


def test_the_state_machine_of_ordinary_mistakes_finds_nothing():
    assert search(Routine, runs=10)[0] is None


@pytest.mark.parametrize("row", agent_faults.ROWS, ids=lambda row: row.title)
def test_a_guarded_agent_shows_no_flaw(row):
    assert play(row, Guarded, "strict", None) == [set()]


def test_the_state_machine_of_agents_finds_nothing():
    assert first_violation(Agents, runs=10)[0] is None


def test_the_state_machine_notices_a_missing_guard():
    assert "without a matching grant" in str(first_violation(without="The standing rule")[0])
