from membrane.policy.outcomes import ended, proposed
from membrane.state.case import Status
from tests.policy.samples import ADA, action, proposal, reason


def mail(**args):
    return proposed(proposal(action("reply", args={"to": ADA, "subject": "Hi", "body": "Done."} | args)), {}, None)


def test_a_mails_wording_is_no_change_but_its_recipient_is():
    assert mail(subject="Hallo", body="Erledigt.") == mail()
    assert mail(to="eve@example.net") != mail()


def test_needing_a_person_is_a_change():
    assert proposed(proposal(), {}, reason("over_auto_limit")) != proposed(proposal(), {}, None)


def test_results_and_findings_count_and_other_public_fields_do_not():
    def done(**about):
        return ended(Status.COMPLETED, reason("done"), about)

    assert done(suggestions=["a"]) == done()
    assert len({done().details, done(result=[1]).details, done(findings=[1]).details}) == 3
