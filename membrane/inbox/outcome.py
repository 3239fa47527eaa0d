"""A proposal in a reviewer's words: what it comes to, and each of its steps as it will happen or has happened."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from membrane.policy.letters import is_a_deed, is_letter
from membrane.policy.progress import OUTCOMES
from membrane.policy.refund.actions import CANCEL, ORDER_RESOURCE, RETURN
from membrane.policy.refund.history import PAYOUT_LIST
from membrane.state.case import Status
from membrane.state.money import Money
from membrane.state.proposal import Action, Confirmation, Effect, EffectState, Proposal
from membrane.state.refund.arguments import RemedyArgs
from membrane.state.refund.remedies import REMEDIES

_WITH_NO_ACTION = {"kept": "Keep it"}
_STATES = {
    EffectState.SENDING: "under way",
    EffectState.PENDING: "pending",
    EffectState.BLOCKED: "held up",
    EffectState.SUCCEEDED: "done",
    EffectState.FAILED: "failed",
    EffectState.VOID: "not done",
    EffectState.UNKNOWN: "in doubt",
    EffectState.WAIVED: "given up",
    EffectState.SKIPPED: "skipped",
}
_OF_A_MAIL = {EffectState.SUCCEEDED: "sent", EffectState.VOID: "not sent", EffectState.WAIVED: "not sent"}
_COMMAND = re.compile(r"\s*(?:(?!\. )[^\n])*(?:`membrane |membrane inbox |\s--[a-z]+ )(?:(?!\. )[^\n])*\.?")
_LIMIT = re.compile(r"remedy_limits\.(\w+)")
_LAYER = re.compile(r"^Refused by [a-z ]+\. ")
_CODE = re.compile(r"(?<![\w@./:-])[a-z]+(?:_[a-z0-9]+)+(?![\w@/-]|\.\w)")


class CardStep(NamedTuple):
    text: str
    when: str  # Empty if it is at once, or past.
    effect: Effect | None
    letter: str | None = None  # The words that are yet to be sent. What has been sent is in the conversation.
    subject: str = ""
    unlikely: bool = False


def headline(proposal: Proposal) -> str:
    """It names the button that grants it."""
    deeds = [action for action in proposal.actions if is_a_deed(action)]
    if proposal.outcome is Status.DENIED and not deeds:
        return "Deny"
    if not deeds:
        return (
            _letter_named(proposal.actions[0], proposal)
            if proposal.actions
            else _WITH_NO_ACTION.get(proposal.reason.code, "Close it as done")
        )
    sums: Counter[tuple[str, str]] = Counter()
    for deed in (deed for deed in deeds if deed.money and _remedy(deed)):
        sums[_remedy(deed), _wait(deed)] += deed.money.minor if deed.money else 0

    def named(deed: Action) -> str:
        if not (deed.money and _remedy(deed)):
            return _short(deed) + _wait(deed)
        money = Money(minor=sums[_remedy(deed), _wait(deed)], currency=deed.money.currency)
        return REMEDIES[RemedyArgs.of(deed).remedy].headline.format(money=money) + _wait(deed)

    first, *rest = dict.fromkeys(map(named, sorted(deeds, key=lambda deed: bool(deed.awaits))))
    more = f" and {rest[0][0].lower()}{rest[0][1:]}" if len(rest) == 1 else f", and {len(rest)} more" * bool(rest)
    return first + more


def released(proposal: Proposal, event: Confirmation) -> str:
    """It names the button that confirms the event."""
    if event.name != RETURN.name:
        return f"Confirm the {event.name}, and go on"
    waiting = tuple(action for action in proposal.actions if action.awaits == event and not is_letter(action))
    money = proposal.model_copy(update={"actions": waiting}).money
    return f"The goods are back: {f'pay {money}' if {*map(_remedy, waiting)} == {'refund'} else 'go on'}"


def steps(proposal: Proposal, effects: Mapping[str, Effect]) -> Iterator[CardStep]:
    """Whatever has an effect is shown as the ledger has it, and never as the proposal would have liked."""
    by_name = {action.name: action for action in proposal.actions}
    for action in proposal.actions:
        effect = effects.get(action.name)
        if effect and (effect.state is EffectState.VOID or (is_letter(action) and not _is_same(action, effect))):
            effect = None
        if not is_letter(action):
            if effect or not _is_overtaken(action, effects):
                text, when = (effect.action.text, "") if effect else (action.text, _when(action, by_name))
                yield CardStep(text, when, effect)
        elif effect:
            yield CardStep(_letter_named(effect.action, proposal), "", effect)
        elif not _is_overtaken(action, effects):
            told = by_name.get(action.reports.action) if action.reports else None
            state = action.reports and action.reports.state
            unlikely = state is EffectState.WAIVED or bool(state is EffectState.PENDING and told and not _is_slow(told))
            text, when = _letter_named(action, proposal), _when(action, by_name)
            yield CardStep(text, when, None, _body(action, by_name), action.args["subject"], unlikely=unlikely)
        if any(_is_slow(by_name[name]) and _is_open(effects.get(name)) for name in action.tells):
            news = action.sequel.replace(OUTCOMES, "\n".join(words["done"] for words in action.tells.values()))
            when = "each time that a step is done or given up, with how they all stand by then"
            yield CardStep(_letter_named(action, proposal), when, None, news, action.args["subject"], unlikely=True)


def state_of(effect: Effect) -> str:
    if effect.state is EffectState.PENDING and effect.action.by_staff:
        return "to do by hand"
    return (_OF_A_MAIL if is_letter(effect.action) and "references" in effect.action.args else {}).get(
        effect.state, _STATES[effect.state]
    )


def plain(text: str) -> str:
    """A reason is stored once, for the terminal and the page. Here it loses its commands and its underscores."""
    text = _COMMAND.sub("", _LAYER.sub("", _LIMIT.sub(r"limit for \1", text)))
    return _CODE.sub(lambda code: code[0].replace("_", " "), text).strip()


def _remedy(action: Action) -> str:
    """Which remedy it gives. Empty for any other action, such as a user's own that moves money."""
    reserves_an_order = any(use.resource.startswith(ORDER_RESOURCE) for use in action.uses)
    return RemedyArgs.of(action).remedy if action.money and reserves_an_order else ""


def _short(action: Action) -> str:
    text = f"Cancel order {action.args['order']}" if action.tool.endswith(CANCEL) else action.text
    text = text.removeprefix(f"{action.name}: ")
    text = text if len(text) <= 70 else f"{text[:69]}…"
    return f"{text} ({action.money})" if action.money and str(action.money) not in text else text


def _letter_named(action: Action, proposal: Proposal) -> str:
    if "to" not in action.args:
        return action.text
    what = "the question" if proposal.outcome is Status.NEEDS_INFO else "this mail"
    return f"Send {what} to {action.args['to']}"


def _wait(action: Action) -> str:
    if not action.awaits:
        return ""
    return (
        " once the goods are back"
        if action.awaits.name == RETURN.name
        else f" once the {action.awaits.name} is confirmed"
    )


def _when(action: Action, by_name: Mapping[str, Action]) -> str:
    if action.instead_of:
        return f"only if {action.instead_of} fails"
    if action.when:
        return f"if {action.when}"
    if action.reports and (told := by_name.get(action.reports.action)):
        if action.reports.state is EffectState.WAIVED:
            return "only if that job is given up"
        if action.reports.state is EffectState.SUCCEEDED:
            return (
                f"once it is {'paid' if _remedy(told) == 'refund' else 'done'}"
                if _is_slow(told)
                else _when(told, by_name)
            )
        return _when(told, by_name) if _is_slow(told) else "only if the provider takes a while"
    if earlier := by_name.get(action.after or ""):
        return _wait(action).strip() or (
            "once the step before is done" if _is_slow(earlier) else _when(earlier, by_name)
        )
    return _wait(action).strip()


def _is_slow(action: Action) -> bool:
    """It is pending until somebody has done it by hand."""
    return action.by_staff or action.tool == PAYOUT_LIST


def _is_open(effect: Effect | None) -> bool:
    return not effect or effect.state not in (EffectState.SUCCEEDED, EffectState.WAIVED)


def _body(action: Action, by_name: Mapping[str, Action]) -> str:
    lines = (words["pending" if _is_slow(by_name[name]) else "done"] for name, words in action.tells.items())
    body = str(action.args["body"])
    return body.replace(OUTCOMES, "\n".join(lines)) if action.tells else body


def _is_same(letter: Action, effect: Effect) -> bool:
    """The ledger fills some letters in as they leave."""
    if letter.tells or letter.late:
        return (letter.tells, letter.late) == (effect.action.tells, effect.action.late) and (
            "told" not in effect.action.args or _opens_alike(letter, effect.action)
        )
    return effect.action.args.get("body") in (letter.args["body"], letter.sequel)


def _opens_alike(letter: Action, sent: Action) -> bool:
    return sent.args["body"] in (
        words.replace(OUTCOMES, sent.args["told"]) for words in (letter.args["body"], letter.sequel)
    )


def _is_overtaken(letter: Action, effects: Mapping[str, Effect]) -> bool:
    """A notice that something is under way is never sent once that is over."""
    told = effects.get(letter.reports.action) if letter.reports else None
    over = told and told.state in (EffectState.WAIVED, EffectState.SUCCEEDED)
    return bool(over and told and letter.reports and told.state is not letter.reports.state)
