"""Carries out one move of a model in a loop. Whatever it asks for, the answer is a result and never an exception."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel

from membrane.deadline import within
from membrane.errors import DatabaseError
from membrane.nodes.step_context import StepContext
from membrane.policy.briefing import PAGE, text_of
from membrane.state.base import Json, Reason, canonical, digest
from membrane.state.case import Status
from membrane.state.loop import Call, Ending, Move, Result
from membrane.state.proposal import Action, Proposal
from membrane.tools.tiers import MOST_KEPT, EffectTool, OutOfScope, checked

MOST_CALLS = 8  # In one move.

_TOOL_SECONDS = 30
_TEXT: Json = {"type": "string"}


@dataclass(frozen=True)
class Moves:
    step: StepContext
    drafts: Sequence[str]  # The actions that the model may draft.
    topics: Mapping[str, str]  # What it may have the requester asked.

    def schemas(self) -> list[Json]:
        registry = self.step.definition.executor.tools
        tools = [registry[name] for name in (*self.step.powers.tools, *self.drafts)]
        topic: Json = {"type": "string", "enum": list(self.topics), "description": str(dict(self.topics))}
        return [
            *(_schema(tool.name, tool.description, parameters=tool.parameters) for tool in tools),
            _schema("recall", "Read more of an earlier result.", ref=_TEXT, offset={"type": "integer"}),
            _schema("finish", "You know enough.", summary=_TEXT),
            *([_schema("ask_requester", "Only they can say.", topic=topic)] if self.topics else []),
            _schema("ask_person", "Hand over, rather than guess.", reason=_TEXT),
        ]

    def carry_out(self, move: Move, earlier: Sequence[Result], seconds: float) -> tuple[list[Result], Ending | None]:
        """An ending counts only by itself, so that the model has seen every result before it."""
        if move.failure or not move.calls:
            why = move.failure.text if move.failure else "Call a tool, or finish."
            return [Result(ref=f"r{len(earlier) + 1}", tool="(no call)", args={}, error=why)], None
        if len(move.calls) == 1 and (ending := self._ending(move.calls[0])):
            return [], ending
        results = list(earlier)
        calls = move.calls[:MOST_CALLS]
        for call in calls:
            outcome = self._try(call, results, min(_TOOL_SECONDS, seconds / len(calls)))
            results.append(Result(ref=f"r{len(results) + 1}", tool=call.tool, args=call.args, **outcome))
        return results[len(earlier) :], None

    def _ending(self, call: Call) -> Ending | None:
        if call.tool == "ask_requester" and str(call.args.get("topic")) in self.topics:
            return Ending(kind="ask_requester", text=call.args["topic"])
        text = str(call.args.get("summary") or call.args.get("reason") or "")[:1000]
        kinds: Any = {"finish": "done", "ask_person": "ask_person"}
        return Ending(kind=kinds[call.tool], text=text) if call.tool in kinds else None

    def _try(self, call: Call, earlier: Sequence[Result], seconds: float) -> Json:
        executor, step = self.step.definition.executor, self.step
        try:
            if call.tool in ("finish", "ask_person", "ask_requester"):
                return {"error": f"Call {call.tool} by itself, with the arguments that it lists."}
            if call.tool == "recall":
                return _recall(call, earlier)
            if call.tool in self.drafts:
                return self._draft(call, [result.draft for result in earlier if result.draft])
            observe = partial(executor.observe, step.case, call.tool, call.args, offered=step.powers.tools)
            fact = within(seconds, lambda: observe(live=step.is_live))
            if len(canonical(fact.value)) > MOST_KEPT:
                raise ValueError(f"Its result is over {MOST_KEPT:,} bytes. Ask for less.")
        except DatabaseError:
            raise
        except Exception as error:
            text = (str(error) or type(error).__name__)[:500]
            step.note_failure(error, text, tool=call.tool[:60], args=call.args, in_loop=True)
            return {"error": text}
        step.note("fact", f"Looked up {fact.tool}.", **fact.plain(), in_loop=True)
        return {"value": fact.value}

    def _draft(self, call: Call, earlier: list[Action]) -> Json:
        tool = self.step.definition.executor.tools[call.tool]
        assert isinstance(tool, EffectTool)
        args = checked(tool, call.args)
        text = f"{call.tool.replace('_', ' ').capitalize()}: {', '.join(f'{k} {v}' for k, v in args.items())}"[:500]
        action = Action(name=f"{call.tool}_{digest(args)[:6]}", tool=call.tool, args=args, text=text)
        if action in earlier:
            raise OutOfScope("That is drafted already.")
        so_far = Proposal(outcome=Status.COMPLETED, reason=Reason(code="draft", text=""), actions=(*earlier, action))
        if not tool.precondition(so_far, action, self.step.case.sender):
            raise OutOfScope(f"The precondition of {call.tool} does not hold for these arguments.")
        self.step.note("draft", f"Drafted: {text}", tool=call.tool, args=args)
        return {"draft": action}


def _schema(name: str, description: str, parameters: type[BaseModel] | None = None, **properties: Json) -> Json:
    plain = {"type": "object", "properties": properties, "required": list(properties)}
    schema = parameters.model_json_schema() if parameters else plain
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def _recall(call: Call, earlier: Sequence[Result]) -> Json:
    found = next((result for result in earlier if result.ref == call.args.get("ref")), None)
    offset = call.args.get("offset", 0)
    if found is None or not isinstance(offset, int) or offset < 0:
        return {"error": "Give the ref of an earlier result, and an offset from 0."}
    return {"value": text_of(found)[offset : offset + PAGE]}
