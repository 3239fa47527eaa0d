"""What a case's record gives in place of its tools and its model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from membrane.checkpoints.database import Database
from membrane.checkpoints.level import LevelSetting
from membrane.errors import ConfigError, InputError, Outage
from membrane.judges.base import Judge
from membrane.state.base import Json, Reason, digest
from membrane.state.case import CaseRow, Event
from membrane.state.loop import Menu, Move
from membrane.state.memory import Example
from membrane.state.proposal import Effect, Fact
from membrane.state.settings import ShellSettings
from membrane.state.verdict import Question, Verdict
from membrane.tools.authority import Rules
from membrane.tools.executor import Executor
from membrane.tools.tiers import Declined, OutOfScope, Tool, checked

T = TypeVar("T")

_ERRORS = {error.__name__: error for error in (ConfigError, Declined, InputError, Outage, OutOfScope)}
_ERRORS |= dict.fromkeys(["Parked", "TooSlow"], Outage)


class Tape:
    """The events that led to one decision. `earlier` ones hold replies that it may have reused."""

    def __init__(self, events: Sequence[Event], earlier: Sequence[Event], examples: Sequence[Example]) -> None:
        self.examples = tuple(examples)
        self.lacking = ""
        self.reworded = False
        self._looked_up = [e for e in events if e.kind in ("fact", "failure", "refusal") and "tool" in e.data]
        self._moves = [e.data for e in events if e.kind == "move"]
        self._replies = [e.data for e in (*events, *earlier) if e.kind == "verdict"]
        self._outage = any(e.kind == "setback" for e in events)
        spoke = any(e.kind == "move" or e.data.get("judge") == "chat" for e in (*events, *earlier))
        self.chats = spoke or self._outage

    def has(self, tool: str) -> bool:
        return any(event.data["tool"] == tool for event in self._looked_up)

    def fact(self, tool: str, args: Json) -> Any:
        """A loop gets its results in their order. A step that was run twice gets what it was told last."""
        found = [e for e in self._looked_up if e.data["tool"] == tool and _alike(e.data["args"], args)]
        if not found:
            self.lack(f"a result of {tool}")
        event = next((e for e in found if e.data.get("in_loop")), found[-1])
        if event.data.get("in_loop") and len(found) > 1:
            self._looked_up.remove(event)
        if event.kind != "fact":
            raise _ERRORS.get(event.data["error"], RuntimeError)(event.text)
        return event.data["value"]

    def reply(self, question: Question) -> Verdict:
        """The one to this very prompt, or else one of the same shape about the same words."""
        fields = question.schema.model_fields.keys()
        like = [r for r in self._replies if r["schema"].keys() == fields and r["sentences"] == [*question.sentences]]
        same = [r for r in like if (r["context"], r["instructions"]) == (question.context, question.instructions)]
        if not question.labels:  # With labels, a reply that names one that is gone is itself the news.
            like = [r for r in like if r in same or _fits(r["output"], question)]
        if not like and question.optional:
            failure = Reason(code="outage", text="The record has no reply.")
            return Verdict(judge="chat", fingerprint="", failure=failure)
        if not like or (self._outage and not same):
            self._no_answer()
        said = (same or like)[0]
        if not same:
            self.reworded = True
            self._replies.append(self._replies.pop(self._replies.index(said)))  # A second question gets the next.
        return Verdict(**{name: said[name] for name in Verdict.model_fields})

    def move(self) -> Move:
        if not self._moves:
            self._no_answer()
        said = self._moves.pop(0)
        return Move(**{name: said[name] for name in Move.model_fields})

    def lack(self, what: str) -> NoReturn:
        self.lacking = self.lacking or what
        raise ConfigError(f"The record lacks {what}.")

    def _no_answer(self) -> NoReturn:
        if self._outage:  # An `Outage` would trip the breaker for the cases that follow.
            raise ConfigError("The model was down.")
        self.lack("a reply of the model")


class TapedExecutor(Executor):
    """It calls no tool but those that read the policy, and no provider at all."""

    def __init__(
        self, db: Database, settings: ShellSettings, level_setting: LevelSetting, rules: Rules, tape: Callable[[], Tape]
    ) -> None:
        super().__init__(db, settings, level_setting, rules)
        self._tape = tape

    def observe(self, case: CaseRow, name: str, args: Json, *, offered: Collection[str], live: bool = False) -> Fact:
        tool = self.tools.get(name)
        if name not in offered or not isinstance(tool, Tool) or tool.reads_policy:
            return super().observe(case, name, args, offered=offered)
        args = checked(tool, args)
        if tool.may_be_unrecorded and not self._tape().has(name):
            return Fact(tool=name, args=args, value=None)
        return Fact(tool=name, args=args, value=self._tape().fact(name, args))

    def act(self, case_id: str, *, tier: int) -> None:
        """A replay ends at the decision."""

    def settle(self, effect: Effect) -> None:
        """Its ledger is empty."""


@dataclass
class TapedJudge:
    tape: Tape
    live: Judge | None

    def __post_init__(self) -> None:
        self.chats = self.live.chats if self.live else self.tape.chats

    def fingerprint(self, question: Question) -> str:
        return digest([question.instructions, [*question.schema.model_fields]])

    def ask(self, question: Question) -> Verdict:
        if live := self.live:
            return self._reaching(lambda: live.ask(replace(question, examples=self.tape.examples)))
        return self.tape.reply(question)

    def choose(self, menu: Menu) -> Move:
        return self._reaching(partial(self.live.choose, menu)) if self.live else self.tape.move()

    def _reaching(self, ask: Callable[[], T]) -> T:
        try:
            return ask()
        except Outage as error:
            self.tape.lack(f"an answer from the model ({error})")


def _alike(recorded: Json, args: Json) -> bool:
    """A failure is recorded with the arguments as they were given, before their types were checked."""
    return {name: str(value) for name, value in recorded.items()} == {name: str(value) for name, value in args.items()}


def _fits(output: Json | None, question: Question) -> bool:
    try:
        question.schema.model_validate(output)
    except ValidationError:
        return output is None
    return True
