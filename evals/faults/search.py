"""A seeded search for a run of a state machine that breaks an invariant."""

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

RUNS, STEPS = 150, 20


def search(new_machine, runs=RUNS):
    """The broken invariant, if any, and how many runs were begun."""
    begun = []

    @seed(1)
    def machine():
        begun.append(new_machine())
        return begun[-1]

    options = settings(
        max_examples=runs,
        stateful_step_count=STEPS,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    try:
        run_state_machine_as_test(machine, settings=options)
    except AssertionError as error:
        return error, len(begun)
    assert any(each.has_paid for each in begun), "Nothing was ever paid, so this proves nothing."
    return None, len(begun)
