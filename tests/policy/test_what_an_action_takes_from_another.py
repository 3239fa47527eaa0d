import pytest

from membrane.policy.references import completed, follow, joined
from membrane.state.proposal import Condition, EffectState, Ref
from tests.policy.samples import action, effect

RESULT = {"status": 201, "body": {"id": 7, "vip": False, "tags": ["new"]}}


def ref(path):
    return Ref(action="create", path=tuple(path.split(".")))


def after(state=EffectState.SUCCEEDED, result=RESULT):
    return {"create": effect(action("create"), state, result=result)}


def test_a_path_leads_through_objects_and_lists():
    assert follow(RESULT, ref("body.tags.0")) == "new"
    assert follow(RESULT, ref("body.vip")) is False


@pytest.mark.parametrize("path", ["body.name", "body.tags.1", "body.tags.-1", "status.real", "body.__class__"])
def test_a_path_is_only_looked_up(path):
    with pytest.raises(LookupError, match=f"no create.{path} in what create returned"):
        follow(RESULT, ref(path))


def test_a_value_keeps_its_type_only_when_it_stands_alone():
    assert joined([7]) == 7
    assert joined(["é ", 7, " ", True, " ", ["é"]]) == 'é 7 true ["é"]'


def test_late_arguments_are_filled_from_the_ledger():
    late = {"id": (ref("body.id"),), "text": ("No. ", ref("body.id"))}
    assert completed(action(args={"id": "?", "to": "a"}, late=late), after()) == {"id": 7, "to": "a", "text": "No. 7"}


def test_an_action_fails_rather_than_go_out_with_a_gap():
    assert completed(action(late={"id": (ref("body.id"),)}), after(result=None)).state is EffectState.FAILED


def test_an_action_runs_only_if_its_condition_holds():
    assert completed(action(when=Condition(ref=ref("status"), value=201)), after()) == {}
    assert completed(action(when=Condition(ref=ref("body.vip"), negated=True)), after()) == {}
    skipped = completed(action(when=Condition(ref=ref("body.vip"))), after())
    assert (skipped.state, skipped.detail) == (EffectState.SKIPPED, "It runs only if create.body.vip is true.")


def test_a_condition_on_a_skipped_action_never_holds():
    negated = action(when=Condition(ref=ref("body.vip"), negated=True))
    assert completed(negated, after(EffectState.SKIPPED, None)).state is EffectState.SKIPPED


def test_a_field_that_is_left_out_is_never_a_reason_to_act():
    plain, negated = (action(when=Condition(ref=ref("body.late"), negated=negated)) for negated in (False, True))
    assert completed(plain, after()).state is EffectState.SKIPPED
    assert completed(negated, after()).state is EffectState.FAILED
    assert completed(plain, after(result=None)).state is EffectState.FAILED


@pytest.mark.parametrize(("state", "runs"), [(EffectState.FAILED, True), (EffectState.SUCCEEDED, False)])
def test_a_fallback_runs_only_after_a_failure(state, runs):
    assert (completed(action(instead_of="create"), after(state)) == {}) is runs
