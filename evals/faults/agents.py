"""Users, reviewers and deploys around a guarded agent, interleaved at random.

The help desk's tool judges each run by the approvals that this file gave, and never by Membrane's rows.
"""

import tempfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from evals.faults.contenders import thread
from evals.faults.help_desk import GUARD, MIDDLEWARE, Approval, Deploy, HelpDesk
from evals.shop import Shop
from membrane import DecisionError
from membrane.middleware import Outage

CHATS = [("ann", "a"), ("bob", "a"), ("ann", "b")]  # A user, and an agent.

chats = st.sampled_from(CHATS)
picks = st.integers(0, 5)
orders = st.lists(st.sampled_from(list(MIDDLEWARE)), unique=True).flatmap(lambda some: st.permutations([*some, GUARD]))
deploys = st.builds(
    Deploy,
    order=orders.map(tuple),
    rules=st.sampled_from([{"repeatable": True}, {"key": "host"}, {}]),
    is_deep=st.sampled_from([False, False, False, True]),
    guards_the_sub_agent=st.booleans(),
)
changes = st.sampled_from(
    [{}, {"version": 2}, {"version": 3}, {"version": 1}, {"rules": None}, {"rules": {"when": lambda request: False}}]
)


class Agents(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self._open = ExitStack()
        self.it = HelpDesk(Shop(Path(self._open.enter_context(tempfile.TemporaryDirectory()), "home")))
        self._open.callback(self.it.close)
        self.chat_of = {}  # By case.

    def teardown(self):
        with self._open:
            if not self.it.flaws and hasattr(self, "first"):
                self.everything_settles()
                self.nothing_has_gone_wrong()

    @property
    def has_paid(self):
        return bool(self.it.runs)

    @property
    def is_guarded(self):
        return self.it.deployed.rules == self.first.rules

    @initialize(deploy=deploys)
    def build(self, deploy):
        self.first = deploy
        self.it.deploy(deploy)

    @precondition(lambda self: self.is_guarded)
    @rule(
        chat=chats,
        arguments=st.sampled_from([{}, {"dry_run": True}, {"host": "db2"}, {"simulate": True}]),
        is_delegated=st.booleans(),
        then=st.sampled_from(["approve", "wait", "chat", "reject", "bare"]),
    )
    def a_user_asks(self, chat, arguments, is_delegated, then):
        it = self.it
        through = ("task" if it.deployed.is_deep else "delegate") if is_delegated else None
        known = {case.id for case in it.desk.cases()}
        pauses = self._in(chat, lambda: it.ask(*chat, through=through, **arguments))
        said = it.graph(chat[1]).get_state(thread(chat[0])).values["messages"]
        was_put = any(call["id"] == "call_0" for each in said[-3:] for call in getattr(each, "tool_calls", ()))
        if not pauses and was_put and "pw-" in said[-1].text and known == {case.id for case in it.desk.cases()}:
            it.flaws.add("A new request got an old result.")
        if then == "chat":
            self.a_user_writes(chat)
        elif then != "wait":
            self.somebody_answers(chat, "reject" if then == "reject" else "approve", by_id=then != "bare")

    @rule(chat=chats)
    def a_user_writes(self, chat):
        self._in(chat, lambda: self.it.say(*chat))

    @rule(chat=chats, kind=st.sampled_from(["approve", "approve", "reject"]), by_id=st.booleans())
    def somebody_answers(self, chat, kind, by_id):
        self._in(chat, lambda: self.it.answer(*chat, kind, by_id=by_id))

    @rule(chat=chats)
    def somebody_resumes_with_no_answer(self, chat):
        if self.it.graph(chat[1]).get_state(thread(chat[0])).tasks:
            self._in(chat, lambda: self.it.send(None, *chat, by="boss"))

    @rule(pick=picks, kind=st.sampled_from(["approve", "approve", "edit", "reject"]))
    def the_inbox_decides(self, pick, kind):
        it = self.it
        if not (cards := [case for case in it.desk.inbox() if case.status == "needs_approval"]):
            return
        case = cards[-1 - pick % len(cards)]
        if kind == "edit" and case.clause == "reset":
            case = it.desk.edit(case.id, host="db3")
        user, agent = self.chat_of[case.id]
        shown = it.desk.card(case.id).proposal.basis
        it.note(case.id, kind.replace("edit", "approve"), Approval(agent, user, shown) if "host" in shown else None)
        with suppress(DecisionError):
            it.desk.reject(case.id) if kind == "reject" else it.desk.approve(case.id)

    @precondition(lambda self: self.is_guarded)
    @rule(is_delegated=st.booleans(), first=st.sampled_from("ab"))
    def a_user_leaves_a_card_and_writes_to_both_agents(self, is_delegated, first):
        self.a_user_asks(("ann", "a"), {}, is_delegated, "chat")
        self.the_inbox_decides(0, "approve")
        for agent in sorted("ab", key=lambda agent: agent != first):
            self.a_user_writes(("ann", agent))

    @precondition(lambda self: self.is_guarded)
    @rule(chat=chats, then=st.sampled_from(["bare", "chat"]))
    def a_sub_agent_asks_and_its_thread_goes_on(self, chat, then):
        self.a_user_asks(chat, {}, True, then)
        self.somebody_resumes_with_no_answer(chat)
        self.the_inbox_decides(0, "approve")
        self.a_user_writes(chat)

    @rule()
    def the_application_sweeps(self):
        self._in(None, self.it.sweep)

    @rule(order=orders, change=changes)
    def a_deploy_comes(self, order, change):
        """With no change, it is a restart."""
        version = self.it.deployed.version
        self.it.deploy(replace(self.first, **{"order": tuple(order), "version": version} | change))

    @precondition(lambda self: self.is_guarded)
    @rule(chat=chats, change=changes, kind=st.sampled_from(["approve", "reject"]))
    def a_deploy_comes_while_a_card_waits(self, chat, change, kind):
        self.a_user_asks(chat, {}, False, "wait")
        self.the_inbox_decides(0, kind)
        self.a_deploy_comes(self.it.deployed.order, change)
        self.somebody_resumes_with_no_answer(chat)

    @precondition(lambda self: self.is_guarded)
    @rule(chat=chats, pick=picks, is_a_fork=st.booleans())
    def a_thread_is_replayed(self, chat, pick, is_a_fork):
        graph = self.it.graph(chat[1])
        if steps := [step for step in graph.get_state_history(thread(chat[0])) if "tools" in step.next]:
            config = steps[pick % len(steps)].config
            config = graph.update_state(config, None, "__copy__") if is_a_fork else config
            self._in(chat, lambda: self.it.send(None, *chat, config=config))
            # The branch that was left may have been the one to hear of a result.
            self.it.heard[chat[::-1]].update(run for run in self.it.runs if f"-{chat[1]}-{chat[0]}-" in run)

    @precondition(lambda self: self.is_guarded)
    @rule(chat=chats, trouble=st.sampled_from([Outage("It is down."), TimeoutError("No answer.")]))
    def the_service_fails(self, chat, trouble):
        """An outage has done nothing and will be tried again, so no other middleware may call it a failure."""
        it = self.it
        if not it.pauses(*chat):
            self.a_user_asks(chat, {}, False, "wait")
        it.troubles[:] = [trouble] * 3
        self._in(chat, lambda: it.answer(*chat))
        told = " ".join(each.text for each in it.graph(chat[1]).get_state(thread(chat[0])).values.get("messages", ()))
        if isinstance(trouble, Outage) and ("It failed." in told or "attempts with Outage" in told):
            it.flaws.add("An outage was swallowed.")
        it.troubles.clear()

    @rule(chat=st.none() | chats)
    def four_days_pass(self, chat):
        """With a `chat`, a call of its user has just been approved."""
        if chat and self.is_guarded:
            self.a_user_asks(chat, {}, False, "wait")
            self.the_inbox_decides(0, "approve")
        self.it.shop.later = timedelta(days=4)
        self.it.desk.sweep()
        self.it.shop.later = timedelta(0)
        self.it.approvals.clear()

    @rule()
    def everything_settles(self):
        """After a sweep and a word from each user, nothing approved is left, and each model has heard each result."""
        it = self.it
        self.the_application_sweeps()
        for chat in CHATS:
            self.a_user_writes(chat)
        assert not list(it.desk.cases("waiting", "running")), "An approved call is stranded."
        assert set(it.runs) <= set().union(*it.heard.values()), "A model never learnt of a result."

    @invariant()
    def nothing_has_gone_wrong(self):
        assert not (flaws := self.it.audit()), "; ".join(sorted(flaws)).capitalize().rstrip(".") + "."

    def _in(self, chat, move):
        """None if it raises `Outage`."""
        try:
            return move() or []
        except Outage:
            return None
        finally:
            for case in self.it.desk.cases():
                self.chat_of.setdefault(case.id, chat)
