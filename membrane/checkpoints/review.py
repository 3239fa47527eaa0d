"""People's decisions. Each is one transaction that also marks its case runnable, whoever runs it next."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

from membrane.checkpoints.arrivals import take_up_again
from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.erasure import ERASED
from membrane.checkpoints.search import NOTE
from membrane.checkpoints.tool_calls import has_yet_to_run
from membrane.errors import DecisionError
from membrane.policy.arrival import REOPENED, was_set_aside
from membrane.policy.calls import named, to_undo
from membrane.policy.gaps import has_given
from membrane.policy.permission import APPROVAL, approvals_of, approver_objection, reviewer_objection
from membrane.policy.progress import FOR_STAFF, OTHERWISE, OVERDUE, as_sent, awaited, in_doubt, is_due
from membrane.state.base import Json, Reason
from membrane.state.case import AT_THE_GATE, AWAITING, CLOSED, UNDECIDED, Answer, CaseRow, Status
from membrane.state.money import Money
from membrane.state.proposal import Action, Effect, EffectState, Grant, Proposal, Quorum, Receipt
from membrane.state.tool_calls import RESPOND, TOOL_CALLS
from membrane.state.user import UserRole

LONGEST_NOTE = 10_000
Rewording = Callable[[Proposal, Action], Sequence[Action]]


@dataclass(frozen=True, kw_only=True)
class Review:
    """One person, about one case. Every method raises `DecisionError` and changes nothing if it can't be done."""

    db: Database
    case: str
    by: str
    reviewer: bool = False  # `by` was authenticated from afar, so their rights apply. Otherwise it is a name.
    digest: str | None = None  # The proposal that they saw,
    revision: int | None = None  # or the state of the case that they saw.
    status: Status | None = None  # An approval changes only this.
    duty: UserRole | None = None  # The role whose work this is, and which may therefore do it too.
    in_batch: bool = False  # They didn't open the card, so their approval is no evidence for its class.

    def check(self, *statuses: Status) -> None:
        """Says early what a decision would say."""
        with self.deciding(*statuses):
            pass

    def approve(self) -> None:
        with self.deciding(Status.NEEDS_APPROVAL) as (tx, case):
            assert case.digest
            self._check_rights(tx, case.money)
            current = tx.proposals.current(case)
            assert current
            if tx.lost.gap and (why := tx.lost.conflict(case, current.proposal)):
                raise DecisionError(why)
            _must_be_able_to_run(tx, case)
            if current.proposal.quorum and not self._completes(tx, case, current.proposal.quorum):
                return
            kind = "reviewer" if self.reviewer else "owner"
            tx.proposals.grant(case, Grant.model_validate({"digest": case.digest, "kind": kind, "by": self.by}))
            if not self.in_batch:
                tx.case_classes.count_card(case, upheld=True)
            self._learn(tx, case)
            tx.cases.wake(case)

    def amend(self, fields: Json, statuses: Collection[Status] = UNDECIDED) -> None:
        """The graph makes a new proposal from `fields`, which then needs its own grant."""
        with self.deciding(*statuses) as (tx, case):
            must_be_whole(tx, case)
            current = tx.proposals.current(case) if RESPOND in fields else None
            # An answer in a tool's place passes for its result.
            if (
                current
                and current.proposal.quorum
                and (why := approver_objection(self.by, current.proposal.quorum, ()))
            ):
                raise DecisionError(why.text)
            self._start_over(tx, case, Answer(by=self.by, reviewer=self.reviewer, fields=fields))
            tx.cases.note(case.id, "decision", f"{self.by} set the terms.", by=self.by, fields=fields)

    def reject(self, reason: str, reply: str | None) -> None:
        """Denies the request. To reject a denial is the opposite, and leaves the case to be answered."""
        with self.deciding(*UNDECIDED) as (tx, case):
            if given := next(filter(has_given, tx.lost.unentered(case.id)), None):
                raise DecisionError(
                    f"This can't be denied, since it has been given: {given}. The database has lost that record. "
                    "Approve the same again, which gives nothing more, or dismiss the case."
                )
            must_be_whole(tx, case)
            if case.reason.code == "denial_rejected" and not reply:
                raise DecisionError(f"{case.reason.text} To deny the request after all, write the reply yourself.")
            tx.cases.note(case.id, "decision", f"{self.by} rejected it. {reason}".strip(), by=self.by)
            current = tx.proposals.current(case)
            if current and not current.grant and current.proposal.outcome is Status.DENIED:
                text = f"{self.by} rejected the proposed denial. {reason}".strip()
                self._start_over(tx, case, None, referral=Reason(code="denial_rejected", text=text))
            else:
                tx.examples.withdraw(case, by=self.by)
                fields = {"reason": reason, "reply": reply}
                self._start_over(tx, case, Answer(by=self.by, reviewer=self.reviewer, rejects=True, fields=fields))

    def dismiss(self, reason: str) -> None:
        """Closes the case with no reply. If it has paid, that only gives up on what has failed or is still awaited."""
        with self.deciding(*UNDECIDED) as (tx, case):
            text = f"Dismissed by {self.by}. {reason}".strip()
            tx.cases.note(case.id, "decision", text, by=self.by)
            troubled = in_doubt(tx.ledger.latest(case.id))
            open_question = any(e.irreversible and e.state is not EffectState.FAILED for e in troubled)
            paid = tx.ledger.is_beyond_recall(case.id) and not open_question
            if paid and troubled:
                for effect in troubled:
                    tx.ledger.record(effect, Receipt(state=EffectState.WAIVED, detail=text), check_at=None)
                _hold_back_the_telling(tx, case, text)
                tx.cases.wake(case)
            elif paid and (granted := tx.proposals.granted(case)) and awaited(granted.proposal, case.confirmed):
                give_up_waiting(tx, case, granted.proposal, text)
            elif not (paid or (case.answer and case.answer.rejects)) and to_undo(tx.cases.events(case.id)):
                # Its next run undoes them, and then closes it. If that fails, a second dismissal leaves them.
                fields = {"reason": reason, "reply": None, "dismissed": text}
                self._start_over(tx, case, Answer(by=self.by, reviewer=self.reviewer, rejects=True, fields=fields))
            else:
                text += "".join(
                    f" {named(call)} is not undone." for call in to_undo(tx.cases.events(case.id)) if not paid
                )
                case = case if paid and not case.proposal else self._start_over(tx, case, None)
                tx.cases.set_status(case, Status.IGNORED, Reason(code="dismissed", text=text))

    def give_up(self, action: str, reason: str) -> None:
        """Drops one job, or one action that has failed. The rest goes on, and so does a reply that tells of them."""
        with self.deciding(Status.NEEDS_REVIEW) as (tx, case):
            troubled = in_doubt(tx.ledger.latest(case.id))
            undone = {e.action.name: e for e in troubled if e.state is EffectState.FAILED or e.action.by_staff}
            if action not in undone:
                raise DecisionError(
                    f"Case {case.id} has no {action!r} to give up. There is: {', '.join(undone) or 'none'}."
                )
            text = self.gave_up(reason)
            tx.ledger.record(undone[action], Receipt(state=EffectState.WAIVED, detail=text), check_at=None)
            tx.cases.wake(case)

    def gave_up(self, reason: str) -> str:
        """How the case's history words it."""
        return f"{self.by} gave up on it. {reason}".strip()

    def note(self, text: str) -> None:
        """For colleagues. The requester never sees it."""
        if not 0 < len(text) <= LONGEST_NOTE:
            raise DecisionError(f"Write the note, in at most {LONGEST_NOTE:,} characters.")
        with self.deciding(*Status) as (tx, case):
            tx.cases.note(tx.cases.change(case).id, NOTE, text, by=self.by)

    def take(self, *, keep: bool) -> None:
        """Tells colleagues who is working on it, or that nobody is. It stops none of them."""
        with self.deciding(*AT_THE_GATE, Status.NEEDS_INFO) as (tx, case):
            tx.cases.note(case.id, "taken", f"{self.by} {'took it' if keep else 'put it back'}.", by=self.by)
            tx.cases.change(case, taken_by=self.by if keep else None)

    def snooze(self, span: timedelta) -> None:
        """Keeps it out of the queue and the alerts for that long, unless it changes first."""
        with self.deciding(*AT_THE_GATE, Status.NEEDS_INFO) as (tx, case):
            tx.cases.note(case.id, "snoozed", f"{self.by} {'snoozed' if span else 'woke'} it.", by=self.by)
            tx.cases.change(case, snoozed_until=tx.now + span if span else None)

    def reopen(self, because: str = "") -> str:
        """Brings a decided case back to the inbox. If it has given something, a new case does. Returns which.

        A case that came in at the shadow level is live from then on.
        """
        with self.deciding(*Status) as (tx, case):
            why = Reason(code=REOPENED, text=because or f"{self.by} reopened it.")
            committed = tx.ledger.is_beyond_recall(case.id)
            if case.referral == ERASED or (case.status is Status.IGNORED and not was_set_aside(case)):
                raise DecisionError(f"Case {case.id} can't be reopened. {(case.referral or case.reason).text}")
            _must_be_able_to_run(tx, case)
            if case.autonomy == "shadow" and "@" in case.sender and case.status is not Status.RUNNING:
                again = self._start_over(tx, case, None, referral=why, autonomy="review")
            elif case.status in (Status.DENIED, Status.IGNORED) and not committed:
                again = self._start_over(tx, case, None, referral=why)
            elif (
                (committed or case.status in (Status.COMPLETED, Status.CALLED_OFF))
                and "@" in case.sender
                and "child" not in case.about
            ):
                again = take_up_again(tx, case, why)
            else:
                raise DecisionError(f"Case {case.id} is {case.status}, and has nothing to reopen.")
            tx.cases.note(case.id, "decision", why.text, by=self.by, reopened=True)
            return again.id

    def allows_a_message(self, tx: Transaction, case: CaseRow) -> bool:
        """Whoever writes to a requester has thereby allowed it."""
        self._check_rights(tx, None)
        tx.cases.note(case.id, "message", f"{self.by} wrote to the requester.", by=self.by)
        return True

    def confirm(self, name: str | None = None) -> None:
        """The outside event has come, in time or late. With no `name`, it is whichever the case waits for."""
        with self.deciding(*Status) as (tx, case):
            granted = tx.proposals.granted(case)
            event = granted and awaited(granted.proposal, case.confirmed)
            if not event and case.status in AWAITING:
                raise DecisionError(f"Case {case.id} waits for nothing that a person can confirm. {case.reason.text}")
            if not event or not (case.status in AWAITING or case.reason.code in (OVERDUE, FOR_STAFF)):
                wanted = " or ".join(sorted(AWAITING))
                raise DecisionError(f"Case {case.id} is {case.status}, and this needs a case that is {wanted}.")
            if name not in (None, event.name):
                raise DecisionError(f"Case {case.id} waits for the {event.name}, and not for {name!r}.")
            tx.cases.note(case.id, "decision", f"{self.by} confirmed the {event.name}.", by=self.by)
            tx.cases.wake(case, confirmed=(*case.confirmed, event.name), due_at=None)

    def retry(self) -> None:
        """Runs the case again as it stands. What failed may be tried anew; what is unknown may not.

        A case that has surrendered gets a fresh budget, and goes on from what it has found. One that is overdue
        waits as long again. One that waits out an outage is run at once.
        """
        statuses = AT_THE_GATE - {Status.NEEDS_APPROVAL}
        with self.deciding(*statuses, *self._while("outage", Status.RUNNING)) as (tx, case):
            if case.status is Status.RUNNING:
                self._check_rights(tx, case.money)
                tx.cases.wake(case)
                return
            if self._troubled(tx, case, EffectState.UNKNOWN):
                raise DecisionError(f"Case {case.id} has an unknown outcome. Find out, and record what happened.")
            self._check_rights(tx, case.money)
            _must_be_able_to_run(tx, case)
            self._release_failures(tx, case)
            tx.cases.drop_failed_verdicts(case.id)
            tx.cases.note(case.id, "decision", f"{self.by} asked to try again.", by=self.by)
            budgets = case.budgets + (case.status is Status.SURRENDERED)
            if case.proposal:
                tx.cases.wake(case, budgets=budgets, due_at=None)
            else:
                tx.cases.decide_anew(case, budgets=budgets)

    def record(self, action: str, *, happened: bool, note: str, reworded: Rewording | None = None) -> None:
        """Settles an effect that is in doubt, on this person's word. The provider is still watched for it.

        If it had failed and was done another way, the case goes on with the actions that `reworded` gives.
        """
        with self.deciding(Status.NEEDS_REVIEW) as (tx, case):
            troubled = {effect.action.name: effect for effect in in_doubt(tx.ledger.latest(case.id))}
            if action not in troubled:
                names = ", ".join(troubled) or "nothing"
                raise DecisionError(f"Case {case.id} has no {action!r} to record. In doubt is: {names}.")
            effect = troubled[action]
            if not (effect.action.by_staff and effect.state is EffectState.PENDING):  # That was granted already.
                replace(self, duty=None)._check_rights(tx, case.money)
            failed = effect.state is EffectState.FAILED  # Then the provider's word is known, and it was paid otherwise.
            if happened and failed:
                tx.lock(*(use.resource for use in effect.action.uses))
                if exceeded := tx.ledger.exceeded(effect.action.uses, tx.ledger.of(case.id)):
                    raise DecisionError(f"{exceeded[0].text} Dismiss this case if that settled it.")
            state = EffectState.SUCCEEDED if happened else EffectState.FAILED
            receipt = Receipt(state=state, detail=f"Recorded by {self.by}. {note}".strip())
            if failed:
                if happened and effect.action.money:
                    receipt = receipt.model_copy(update={"result": OTHERWISE})
                tx.ledger.record(effect, receipt, check_at=None if happened else effect.check_at)
                if happened and reworded and (granted := tx.proposals.granted(case)):
                    case = tx.proposals.carry_over(case, reworded(granted.proposal, effect.action))
            else:
                tx.ledger.record(effect, receipt, check_at=tx.now, vouched=True)
            tx.cases.wake(case)

    def audit(self, *, upheld: bool, note: str) -> None:
        """Judges a case that ran alone. A miss sends its class back to review, and undoes nothing."""
        with self.deciding(*Status) as (tx, case):
            alone = [p.track for p, grant in tx.proposals.of(case.id) if grant and grant.kind == "standing" and p.track]
            if not alone:
                raise DecisionError(f"Case {case.id} did not run alone, so there is nothing to audit.")
            tx.case_classes.close_audit(case, alone[-1], upheld=upheld)
            text = f"{self.by} found it {'right' if upheld else 'wrong'}. {note}".strip()
            tx.cases.note(case.id, "audit", text, by=self.by, upheld=upheld)

    def _completes(self, tx: Transaction, case: CaseRow, quorum: Quorum) -> bool:
        """Records this person's approval, and says whether there are now enough from people who still may."""
        earlier = [
            approval
            for approval in approvals_of(case, tx.cases.events(case.id))
            if not approval.data["reviewer"]
            or not reviewer_objection(approval.data["by"], tx.users.get(approval.data["by"]), case.money)
        ]
        if objection := approver_objection(self.by, quorum, earlier):
            raise DecisionError(objection.text)
        missing = max(quorum.count - len(earlier) - 1, 0)
        text = f"{self.by} has approved it" + (f", and it needs {missing} more." if missing else ".")
        tx.cases.note(case.id, APPROVAL, text, by=self.by, reviewer=self.reviewer, proposal=case.proposal)
        if missing:
            tx.cases.change(case, reason=case.reason.model_copy(update={"text": f"{case.reason.text} {text}"}))
        return not missing

    def _learn(self, tx: Transaction, case: CaseRow) -> None:
        """A label that a person set and approved, where the judge had said otherwise, becomes an example."""
        current, said = tx.proposals.current(case), case.answer and tx.cases.last_event(case.id, "verdict")
        if said and current and current.proposal.label not in ("", said.data["label"]):
            tx.examples.add(case, current.proposal.label, by=self.by, text=" ".join(said.data["sentences"]))
        elif case.revision:
            tx.examples.withdraw(case, by=self.by)

    @contextmanager
    def deciding(self, *statuses: Status) -> Iterator[tuple[Transaction, CaseRow]]:
        """The locked case, if it has one of these statuses, is as this person saw it, and they may decide it."""
        with self.db.write() as tx:
            case = tx.cases.get(self.case, lock=True)
            # An agent's call that an outage holds up waits for that agent, and may be taken back like any such call.
            is_held_up = (case.graph, case.reason.code) == (TOOL_CALLS, "outage") and has_yet_to_run(tx, case)
            if case.status not in statuses and not (is_held_up and Status.WAITING in statuses):
                wanted = " or ".join(sorted(statuses))
                advice = " To act on it, reopen it." if case.status is Status.SHADOW and "@" in case.sender else ""
                raise DecisionError(f"Case {case.id} is {case.status}, and this needs a case that is {wanted}.{advice}")
            seen = [(self.digest, case.digest), (self.revision, case.revision), (self.status, case.status)]
            if any(then not in (None, now) for then, now in seen):
                raise DecisionError(f"Case {case.id} has changed since you saw it. Look at it again.")
            self._check_rights(tx, None)
            yield tx, case

    def _while(self, reason: str, status: Status) -> list[Status]:
        """A status in which a decision may be taken only if the case is there for this reason."""
        with self.db.read() as tx:
            return [status] * (tx.cases.get(self.case).reason.code == reason)

    def _check_rights(self, tx: Transaction, money: Money | None) -> None:
        user = tx.users.get(self.by) if self.reviewer else None
        if user and user.role == self.duty:
            return
        if self.reviewer and (objection := reviewer_objection(self.by, user, money)):
            raise DecisionError(objection.text)

    def _start_over(self, tx: Transaction, case: CaseRow, answer: Answer | None, **fields: object) -> CaseRow:
        if tx.ledger.is_beyond_recall(case.id):
            open_ = [e.action.name for e in in_doubt(tx.ledger.latest(case.id)) if e.state is not EffectState.FAILED]
            remedy = (
                f"Record what happened to: {', '.join(open_)}. To give a job up, dismiss that action."
                if open_
                else "Try again what failed, or dismiss it. To give something else, reopen the case."
            )
            raise DecisionError(f"Case {case.id} has done, or may have done, something that can't be undone. {remedy}")
        self._release_failures(tx, case)
        tx.case_classes.count_card(case, upheld=False)
        return tx.cases.decide_anew(case, answer=answer, **fields)

    def _release_failures(self, tx: Transaction, case: CaseRow) -> None:
        for effect in self._troubled(tx, case, EffectState.FAILED):
            receipt = Receipt(state=EffectState.VOID, detail=f"{self.by} has seen the failure.")
            tx.ledger.record(effect, receipt, check_at=effect.check_at)

    @staticmethod
    def _troubled(tx: Transaction, case: CaseRow, state: EffectState) -> list[Effect]:
        return [effect for effect in in_doubt(tx.ledger.latest(case.id)) if effect.state is state]


def must_be_whole(tx: Transaction, case: CaseRow) -> None:
    """A new proposal would know nothing of the parts that have come."""
    if (granted := tx.proposals.granted(case)) and granted.proposal.is_in_parts:
        raise DecisionError(
            f"Goods have come for case {case.id} in parts, so it can't be decided anew. Stop it instead. "
            "A new case then proposes a refund for what is here, and you can change that."
        )


def _must_be_able_to_run(tx: Transaction, case: CaseRow) -> None:
    """An agent's call can run only for a while."""
    call = tx.tool_calls.get(case.id) if case.graph == TOOL_CALLS else None
    is_over = call and (call.kept is None or (call.expires_at and call.expires_at <= tx.now))
    if is_over and (case.status in CLOSED or has_yet_to_run(tx, case)):
        raise DecisionError(f"Case {case.id} has expired, or its agent has moved on. Have the agent ask for it again.")


def _hold_back_the_telling(tx: Transaction, case: CaseRow, why: str) -> None:
    """Gives up each mail that would say what has just been dropped, since a dismissal sends no reply."""
    effects, granted = tx.ledger.latest(case.id), tx.proposals.granted(case)
    for action in granted.proposal.actions if granted else ():
        tells_of_it = action.tells or (action.reports and action.reports.state is EffectState.WAIVED)
        if tells_of_it and is_due(action, effects, case.confirmed):
            attempt = effects[action.name].attempt + 1 if action.name in effects else 1
            effect = tx.ledger.open(case, as_sent(action, effects), [], attempt=attempt, irreversible=False)
            tx.ledger.record(effect, Receipt(state=EffectState.WAIVED, detail=why), check_at=None)


def give_up_waiting(tx: Transaction, case: CaseRow, proposal: Proposal, why: str, code: str | None = None) -> None:
    waiting = [(a, a.awaits.name) for a in proposal.actions if a.awaits and a.awaits.name not in case.confirmed]
    for action, _ in waiting:
        effect = tx.ledger.open(case, action, [], attempt=1, irreversible=False)
        tx.ledger.record(effect, Receipt(state=EffectState.WAIVED, detail=why, result=code), check_at=None)
    tx.cases.wake(case, confirmed=(*case.confirmed, *sorted({event for _, event in waiting})), due_at=None)
