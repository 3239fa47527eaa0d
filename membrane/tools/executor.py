"""The one way to act. It is given a case's id, and takes everything else from rows.

An action happens at most once because its ledger row is committed before the call, and is unique on case,
action and attempt. Whoever finds that row later doesn't act: they ask the provider what became of it.
"""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import timedelta

from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.level import LevelSetting
from membrane.errors import ConfigError, InputError, Outage, Parked
from membrane.policy.gaps import as_it_stands
from membrane.policy.progress import AT_ONCE, ON_HOLD, as_sent, is_due, may_be_under_way, next_check, overrules
from membrane.policy.references import completed
from membrane.state.base import Json, Reason
from membrane.state.case import CaseRow, Status
from membrane.state.journal import fingerprint
from membrane.state.proposal import NO_PROPOSAL, UNDONE, Action, Effect, EffectState, Fact, Granted, Receipt, Use
from membrane.state.settings import ShellSettings
from membrane.tools.authority import Authority, Rules
from membrane.tools.once import run_once
from membrane.tools.tiers import Declined, EffectTool, OutOfScope, Tool, Uncertain, checked

log = logging.getLogger(__name__)

MOST_SENDS = 3  # Stripe replays a 500 under its key, so more would learn nothing.

_WAS_APPROVED = Reason(code="was_approved", text="An earlier proposal was approved, and something has changed since.")


class Executor:
    def __init__(
        self,
        db: Database,
        settings: ShellSettings,
        level_setting: LevelSetting,
        rules: Rules,
        forestalled: Callable[[CaseRow], Reason | None] | None = None,
        conclude: Callable[[Transaction, CaseRow], None] | None = None,
    ) -> None:
        """`forestalled` says if somebody has dealt with a case behind our back. A person must then look at it.

        `conclude` is for cases of one action. It closes such a case in the transaction that records its success.
        """
        self.forestalled = forestalled
        self._conclude = conclude
        self.tools: dict[str, Tool | EffectTool] = {}
        self.authority = Authority(self.tools, level_setting, settings.earned, rules)
        self._db = db
        self._retries = settings.sweep.retries

    def register(self, *tools: Tool | EffectTool) -> None:
        for tool in tools:
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise ConfigError(f"Two tools are called {tool.name}.")

    def observe(self, case: CaseRow, name: str, args: Json, *, offered: Collection[str], live: bool = False) -> Fact:
        """Runs a tier 0 or 1 tool on the requester's behalf. Only a `live` run may change anything."""
        tool = self.tools.get(name)
        if name not in offered or not isinstance(tool, Tool):
            raise OutOfScope(f"This step does not offer the tool {name!r}.")
        args = checked(tool, args)
        if not tool.scope(case, **args):
            raise OutOfScope(f"{name} may not be used with {args} for this requester.")
        value = run_once(self._db, case, tool, args, live=live) if tool.tier == 1 else tool.run(case, **args)
        return Fact(tool=name, args=args, value=value)

    def act(self, case_id: str, *, tier: int) -> None:
        """Does the granted actions that are due, in order: those up to the last irreversible one at tier 3, and the
        rest at tier 2. With no grant, it does nothing.
        """
        with self._db.read() as tx:
            case = tx.cases.get(case_id)
            granted = tx.proposals.granted(case)
        if granted is None:
            return
        actions = granted.proposal.actions
        split = max((at for at, action in enumerate(actions, 1) if self.authority.tool(action).tier == 3), default=0)
        for action in actions[:split] if tier == 3 else actions[split:]:
            self._perform(case, granted, action)

    def send_notice(self, case_id: str, mail: Action, allow: Callable[[Transaction, CaseRow], bool]) -> Effect | None:
        """Sends a mail outside any proposal, once for each name. `allow` stands for the grant.

        Returns the mail's last attempt, if it has one.
        """
        tool = self.authority.tool(mail)

        def attempts(tx: Transaction) -> list[Effect]:
            return [effect for effect in tx.ledger.of(case_id) if effect.action.name == mail.name]

        with self._db.write() as tx:
            case = tx.cases.get(case_id, lock=True)
            assert tool.tier == 2
            self.authority.level_to_act_at(tx, case)
            earlier, uses = attempts(tx), tool.caps(case, mail, tx.now)
            tx.lock(*(use.resource for use in uses))
            was_sent = any(effect.state is not EffectState.VOID for effect in earlier)
            if was_sent or tx.lost.attempt_at(case.id, mail, earlier) or not allow(tx, case):
                return earlier[-1] if earlier else None
            effect = tx.ledger.open(case, mail, uses, attempt=len(earlier) + 1, irreversible=False, is_a_notice=True)
        self._send(effect)
        with self._db.read() as tx:
            return attempts(tx)[-1]

    def read_back(self, case_id: str) -> None:
        """Records what the providers say of the work that they have accepted."""
        with self._db.read() as tx:
            effects = tx.ledger.of(case_id)
        for effect in effects:
            if effect.state is EffectState.PENDING and effect.check_at:
                self.settle(effect)

    def settle(self, effect: Effect) -> None:
        """Looks for the effect's marker, which is always safe. Only then does it think of sending again."""
        provider = self.authority.tool(effect.action).provider
        if (receipt := provider.find(effect)) and overrules(receipt, effect):
            self._record(effect, receipt)
        elif effect.state is not EffectState.SENDING:
            self._record(effect, Receipt(state=effect.state, detail=effect.detail))
        elif not may_be_under_way(effect, provider.timeout, self._db.now()):
            self._resend(effect)

    def carry_on(self, effect: Effect) -> None:
        """For a provider that has paused midway, and goes on only when it is called again."""
        with self._db.write() as tx:
            self.authority.level_to_act_at(tx, tx.cases.get(effect.case, lock=True))
            again = tx.ledger.record(effect, Receipt(state=EffectState.SENDING), check_at=AT_ONCE)
            # It counts as a later try, so that no error can pass for proof that nothing was done.
            again = again and tx.ledger.resend(again)
        if again:
            self._send(again)

    def _perform(self, case: CaseRow, granted: Granted, action: Action) -> None:
        with self._db.read() as tx:
            effects = tx.ledger.latest(case.id)
        last = effects.get(action.name)
        if last and (last.state is EffectState.SENDING or (last.vouched and last.state is EffectState.VOID)):
            self.settle(last)
        # `_enter` looks again, under the lock.
        if not is_due(action, effects, case.confirmed):
            return
        if effect := self._enter(case, granted, action):
            self._send(effect)
            return
        with self._db.read() as tx:
            entered = tx.ledger.latest(case.id).get(action.name)
        if entered and entered.state is EffectState.SENDING and (last is None or entered.id != last.id):
            self.settle(entered)  # It is one that the database had lost.

    def _enter(self, seen: CaseRow, granted: Granted, action: Action) -> Effect | None:
        """Commits the action's ledger row, if the grant still holds once everything is locked."""
        forestalled, tool = self._forestalled(seen), self.authority.tool(action)
        if action.awaits and tool.renew and not forestalled:
            renewed = tool.renew(seen, granted.proposal, action)
            action, changed = (action, renewed) if isinstance(renewed, Reason) else (renewed, None)
        else:
            changed = forestalled or self._changed_fact(seen, granted, action)
        with self._db.write() as tx:
            case = tx.cases.get(seen.id, lock=True)
            effects = tx.ledger.latest(case.id)
            if not _still_running(case, seen.proposal) or not is_due(action, effects, case.confirmed):
                return None
            attempt = effects[action.name].attempt + 1 if action.name in effects else 1
            whole = _completed(tool, action, effects)
            if isinstance(whole, Receipt):
                effect = tx.ledger.open(case, action, [], attempt=attempt, irreversible=tool.tier == 3)
                tx.ledger.record(effect, whole, check_at=None)
                return None
            whole = whole.model_copy(update={"uses": (*whole.uses, *tool.reserves(whole))})
            uses = [*whole.uses, *tool.caps(case, whole, tx.now)]
            tx.lock(*(use.resource for use in uses))
            objection = self.authority.objection(tx, case, granted, whole) or changed
            if _take_up_a_lost_attempt(tx, case, tool, as_sent(whole, effects), uses, attempt):
                return None
            if why := tool.hold(tx, case, whole):
                raise Parked(ON_HOLD, why)
            objection = objection or next(iter(tx.ledger.exceeded(whole.uses, effects.values())), None)
            if objection and not (granted.proposal.continues or tx.ledger.is_beyond_recall(case.id)):
                case = case.model_copy(update={"holds": (forestalled, *case.holds)}) if forestalled else case
                self._withdraw(tx, case, granted, objection)
                return None
            sent, keeps = as_sent(whole, effects), self.authority.rules.keeps
            effect = tx.ledger.open(case, sent, uses, attempt=attempt, irreversible=tool.tier == 3, keeps=keeps)
            if objection:  # It is too late to propose anew, so this one action fails.
                tx.ledger.record(effect, Receipt(state=EffectState.FAILED, detail=objection.text), check_at=None)
                return None
            return effect

    def _forestalled(self, case: CaseRow) -> Reason | None:
        """Asked before a proposal's first action. Once it has begun, it is seen through."""
        if self.forestalled is None:
            return None
        with self._db.read() as tx:
            is_under_way = tx.proposals.begun(case) or tx.ledger.is_beyond_recall(case.id)
        return None if is_under_way else self.forestalled(case)

    def _changed_fact(self, case: CaseRow, granted: Granted, action: Action) -> Reason | None:
        if self.authority.only_reports(action):
            return None
        with self._db.read() as tx:
            begun = tx.proposals.begun(case)
        if any(self.authority.tool(e.action).changes_facts for e in begun):
            return None
        if any(self.authority.tool(e.action).recheck and e.action.name != action.name for e in begun):
            recheck = self.authority.tool(action).recheck
            why = recheck and recheck(case, granted.proposal, action)
            return Reason(code="facts_changed", text=why) if why else None
        for fact in granted.proposal.facts:
            tool = self.tools.get(fact.tool)
            try:
                now = self.observe(case, fact.tool, fact.args, offered=self.tools)
                same = isinstance(tool, Tool) and tool.same(fact.value, now.value)
            except (OutOfScope, Declined):
                same = False
            if not same:
                return Reason(code="facts_changed", text=f"What {fact.tool} shows has changed since the proposal.")
        return None

    def _withdraw(self, tx: Transaction, case: CaseRow, granted: Granted, why: Reason) -> None:
        stale = Reason(code=why.code, text=f"The grant no longer holds. {why.text}")
        promised = granted.grant.kind != "standing" or case.confirmed
        holds = tuple(dict.fromkeys([*case.holds, _WAS_APPROVED])) if promised else case.holds
        tx.cases.set_back(tx.cases.decide_anew(case, setbacks=case.setbacks, holds=holds), stale, retries=self._retries)

    def _send(self, effect: Effect) -> None:
        provider = self.authority.tool(effect.action).provider
        try:
            receipt = provider.send(effect)
        except Exception as error:
            if not isinstance(error, Outage | Declined | Uncertain):
                log.error(
                    "Case %s: %s raised %r.",
                    effect.case,
                    effect.action.tool,
                    error,
                    exc_info=log.isEnabledFor(logging.DEBUG),
                )
            self._recover(effect, error)
        else:
            if not self._record(effect, receipt):
                self._answer_late(effect, receipt)

    def _answer_late(self, effect: Effect, receipt: Receipt) -> None:
        """A call may outlast a sweep's patience. Its own answer then settles the doubt."""
        with self._db.read() as tx:
            now = tx.ledger.get(effect.id)
        if now and now.state is EffectState.UNKNOWN:
            self._record(now, receipt)

    def _recover(self, effect: Effect, error: Exception) -> None:
        """After a failed call, even one that claims to have done nothing, the marker has the last word."""
        provider = self.authority.tool(effect.action).provider
        with self._db.write() as tx:
            tx.cases.note(effect.case, "effect", f"{effect.action.text}: {error}", effect=effect.id)
        first = effect.sends == 1  # A later try's failure proves nothing about the tries before it.
        if receipt := provider.find(effect):
            self._record(effect, receipt)
        elif first and isinstance(error, Outage):
            self._record(effect, Receipt(state=EffectState.VOID))
            raise error
        elif first and isinstance(error, Declined):
            self._record(effect, Receipt(state=EffectState.FAILED, detail=str(error)))
        elif isinstance(error, Declined) or not provider.key_lifetime:
            self._record(effect, Receipt(state=EffectState.UNKNOWN, detail=str(error)))

    def _resend(self, effect: Effect) -> None:
        """Sends again under the same key, if that is still safe and still granted. Otherwise asks a person."""
        provider = self.authority.tool(effect.action).provider
        with self._db.read() as tx:
            case = tx.cases.get(effect.case)
            granted = tx.proposals.granted(case)
        age = self._db.now() - effect.created_at  # Below zero, the clock has stepped back.
        keyed = timedelta(0) <= age < provider.key_lifetime - provider.timeout
        if (
            granted
            and effect.proposal != NO_PROPOSAL
            and keyed
            and effect.sends < MOST_SENDS
            and not self._changed_fact(case, granted, effect.action)
        ):
            with self._db.write() as tx:
                case = tx.cases.get(case.id, lock=True)
                holds = _still_running(case, effect.proposal) and not self.authority.objection(
                    tx, case, granted, effect.action
                )
                again = tx.ledger.resend(effect) if holds else None
            if again:
                self._send(again)
                return
        detail = "Nothing shows whether it happened, and it can't safely be sent again."
        self._record(effect, Receipt(state=EffectState.UNKNOWN, detail=detail))

    def _record(self, effect: Effect, receipt: Receipt) -> bool:
        """Keeps the receipt, unless the row has moved on since `effect` was read. Says whether it did."""
        polled = self.authority.tool(effect.action).provider.polled
        with self._db.write() as tx:
            case = tx.cases.get(effect.case, lock=True)
            check_at = next_check(effect, receipt.state, now=tx.now, polled=polled)
            if effect.state in UNDONE and receipt.state not in UNDONE and _has_moved_on(tx, case, effect):
                detail = f"It happened after all, when the case had moved on without it. {receipt.detail}"
                receipt, check_at = Receipt(state=EffectState.UNKNOWN, reference=receipt.reference, detail=detail), None
            if not tx.ledger.record(effect, receipt, check_at=check_at):
                return False
            if receipt.state is effect.state or effect.proposal == NO_PROPOSAL:
                return True
            if not tx.proposals.granted(case):
                text = f'"{effect.action.text}" is now {receipt.state}. {receipt.detail}'
                why = Reason(code=f"{effect.action.name}_{receipt.state}", text=text)
                if effect.irreversible:
                    tx.cases.decide_anew(case, answer=None, referral=why)
            elif case.status is not Status.RUNNING:
                tx.cases.wake(case)
            elif self._conclude and receipt.state is EffectState.SUCCEEDED:
                self._conclude(tx, case)
        return True


def _take_up_a_lost_attempt(
    tx: Transaction, case: CaseRow, tool: EffectTool, action: Action, uses: Sequence[Use], attempt: int
) -> bool:
    """What a restored database has lost has happened all the same. So it gets a row again, and is not sent."""
    if not (line := tx.lost.attempt_at(case.id, action, tx.ledger.of(case.id))):
        return False
    same = line if line.action == fingerprint(action) else None
    effect = tx.ledger.open(case, action, uses, attempt=attempt, irreversible=tool.tier == 3, lost=same)
    if receipt := as_it_stands(line, action):
        check_at = next_check(effect, receipt.state, now=tx.now, polled=tool.provider.polled)
        tx.ledger.record(effect, receipt, check_at=check_at)
    return True


def _completed(tool: EffectTool, action: Action, effects: Mapping[str, Effect]) -> Action | Receipt:
    """With what earlier actions returned, which is checked like any other argument. Or why it isn't to be sent."""
    args = completed(action, effects)
    if isinstance(args, Receipt):
        return args
    try:
        return action.model_copy(update={"args": checked(tool, args)}) if action.late else action
    except InputError as error:
        return Receipt(state=EffectState.FAILED, detail=str(error))


def _still_running(case: CaseRow, proposal: int | None) -> bool:
    return case.status is Status.RUNNING and case.proposal == proposal


def _has_moved_on(tx: Transaction, case: CaseRow, effect: Effect) -> bool:
    return effect.proposal != case.proposal or tx.ledger.latest(case.id)[effect.action.name].id != effect.id
