"""Whether a proposal may run, answered from rows and settings alone."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.level import LevelSetting
from membrane.errors import Outage, Parked
from membrane.policy import earning
from membrane.policy.arrival import FOLLOW_UP
from membrane.policy.permission import reviewer_objection, standing_objections, stricter
from membrane.state.base import Reason
from membrane.state.case import Autonomy, CaseRow, Status
from membrane.state.proposal import Action, EffectState, Grant, Granted, Proposal
from membrane.state.settings import Earned
from membrane.tools.tiers import ANY, EffectTool, Tool

_MAY_COME = (EffectState.FAILED, EffectState.VOID)  # Such an action may yet be tried again.
PRECONDITION = "precondition"  # The code of the reason that one does not hold.
SHADOW = Reason(code="shadow_mode", text="The desk runs at the shadow level, so nothing is done.")


def in_shadow(status: Status, why: Reason) -> Reason:
    return Reason(code=SHADOW.code, text=f"Would have ended as {status}. {why.text}")


def lapsed(tx: Transaction, proposal: Proposal, grant: Grant) -> Reason | None:
    """Why a reviewer who gave this grant could not give it now."""
    return reviewer_objection(grant.by, tx.users.get(grant.by), proposal.money) if grant.kind == "reviewer" else None


@dataclass
class Rules:
    """The reading of the home's files that a graph was built from."""

    policy: str  # A digest of what the graph decides by. Autonomy is earned anew when that changes.
    broken: str | None  # Why the configuration could not be read, so that the last good one stood in.
    outdated: Callable[[], bool]  # Whether the files have changed since.
    keeps: Collection[str] = ()  # The arguments of its payments that say nothing of a person.


@dataclass(frozen=True)
class Authority:
    tools: Mapping[str, Tool | EffectTool]
    level_setting: LevelSetting
    earned: Earned
    rules: Rules

    def tool(self, action: Action) -> EffectTool:
        tool = self.tools.get(action.tool) or self.tools.get(ANY)
        if not isinstance(tool, EffectTool):
            raise Outage(f"This case needs the action {action.tool}, which is not configured.")
        return tool

    def level(self, tx: Transaction, case: CaseRow) -> Autonomy:
        return stricter(case.autonomy, self.level_setting.read(tx))

    def standing_objections(
        self, tx: Transaction, case: CaseRow, proposal: Proposal, level: Autonomy | None = None
    ) -> list[Reason]:
        """Why the proposal can't run alone. What is in the ledger already has been counted toward its caps."""
        counted = {name for name, effect in tx.ledger.latest(case.id).items() if effect.state not in _MAY_COME}
        tooled = [(action, self.tool(action)) for action in proposal.actions]
        caps = [use for a, tool in tooled if a.name not in counted for use in tool.caps(case, a, tx.now)]
        level = level or self.level(tx, case)
        record = tx.case_classes.record(proposal.track) if proposal.track and level == "earned" else None
        broken = Reason(code="broken_settings", text=f"Nothing runs alone until this is mended. {self.rules.broken}")
        return [broken] * bool(self.rules.broken) + self.lasting_objections(
            case, proposal, level, earning.objection(record, self.earned), tx.ledger.exceeded(caps)
        )

    def lasting_objections(
        self,
        case: CaseRow,
        proposal: Proposal,
        level: Autonomy = "auto",
        unearned: Reason | None = None,
        caps_passed: Sequence[Reason] = (),
    ) -> list[Reason]:
        """Left to its defaults: those that rest on neither the level nor other cases."""
        tooled = [(action, self.tool(action)) for action in proposal.actions]
        dealt_with = case.answer or (case.referral == FOLLOW_UP and proposal.follows_up)
        return standing_objections(
            proposal,
            level=level,
            unearned=unearned,
            holds=[*case.holds, *([case.referral] if case.referral and not dealt_with else [])],
            irreversible=[
                (action, tool.limits) for action, tool in tooled if tool.tier == 3 or action.money or tool.limits
            ],
            caps_passed=caps_passed,
        )

    def objection(self, tx: Transaction, case: CaseRow, granted: Granted, action: Action) -> Reason | None:
        """Why the grant doesn't cover `action` at this moment. Raises `Parked` if it only has to wait."""
        proposal, grant = granted
        level = self.level_to_act_at(tx, case)
        if self.rules.outdated():
            raise Parked("rules_changed", "The configuration changed during this run. The next sweep carries on.")
        if unmet := self.unmet_precondition(case, proposal, action):
            return unmet
        if self.only_reports(action):
            return None
        if grant.kind == "standing":
            outdated = proposal.policy not in ("", self.rules.policy)
            if outdated and not tx.proposals.begun(case):
                return Reason(code="rules_changed", text="The rules have changed since the proposal.")
            return next(iter(self.standing_objections(tx, case, proposal, level)), None)
        return lapsed(tx, proposal, grant)

    def unmet_precondition(self, case: CaseRow, proposal: Proposal, action: Action) -> Reason | None:
        if self.tool(action).precondition(proposal, action, case.sender):
            return None
        return Reason(code=PRECONDITION, text=f'The precondition of "{action.text}" does not hold.')

    def level_to_act_at(self, tx: Transaction, case: CaseRow) -> Autonomy:
        """Raises `Parked` while nothing at all may be done."""
        if case.autonomy == "shadow":
            raise Parked(SHADOW.code, "This case came in at the shadow level. To act on it, reopen it.")
        if (level := self.level(tx, case)) == "shadow":
            raise Parked(SHADOW.code, f"{SHADOW.text} This case goes on once the level is raised.")
        if why := tx.home_values.why_paused():
            raise Parked("paused", why)
        return level

    def only_reports(self, action: Action) -> bool:
        """Word of what has happened goes out even if limits, rights or facts have changed since."""
        return bool(action.reports or action.tells) and self.tool(action).tier == 2
