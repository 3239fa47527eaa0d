"""What a gate shows and what it understands: Agent Inbox's shape, and the approval middleware's answers too."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, ValidationError

from membrane.errors import DecisionError
from membrane.reports.cards import Card
from membrane.state.base import Frozen, Json, Text
from membrane.state.case import Status
from membrane.state.editing import Control

_SYNONYMS = {"accept": "approve", "ignore": "dismiss"}


class GateReply(Frozen):
    type: Literal["approve", "edit", "reject", "dismiss", "retry"]
    by: Text = Field(max_length=200)  # Only a name for the record.
    digest: str | None
    changes: Json
    message: Text = Field(max_length=10_000)


def request_for(card: Card, controls: Sequence[Control], notice: str | None) -> Json:
    """Agent Inbox edits arguments as strings, and can add none. So each term that may be set is among them."""
    offered = {control.name: control.value for control in controls} if controls else card.terms
    terms = {name: v if isinstance(v, str) else json.dumps(v) if v else "" for name, v in offered.items()}
    choices = [f"- `{c.name}`: {', '.join(f'`{key}`' for key in c.options if key)}" for c in controls if c.options]
    return {
        "action_request": {
            "action": card.case.graph,
            "args": {"case": card.case.id, "digest": card.case.digest or "", **terms},
        },
        "config": {
            "allow_accept": card.case.status is Status.NEEDS_APPROVAL,
            "allow_edit": True,
            "allow_respond": "reply" in terms,
            "allow_ignore": True,
        },
        "description": "\n\n".join(
            [card.markdown(notice), *["To answer, edit these:", "\n".join(choices)] * bool(choices)]
        ),
        "notice": notice,
    }


def read_reply(resumed: Any, shown: Json) -> GateReply:
    try:
        if isinstance(resumed, dict) and "decisions" in resumed:
            resumed = resumed["decisions"]
        if isinstance(resumed, list):
            (resumed,) = resumed
        said: Json = {"type": resumed} if isinstance(resumed, str) else dict(resumed)
        if said["type"] == "response":  # Its words are the reply.
            said |= {"type": "edit", "args": {"reply": said["args"]}}
        args: Any = said.get("edited_action") or said.get("args") or {}
        args = dict(args.get("args", args))
        reply = GateReply(
            type=_SYNONYMS.get(said["type"], said["type"]),
            by=said.get("by", ""),
            digest=said.get("digest") or args.get("digest") or None,
            changes={
                name: value
                for name, value in args.items()
                if name != "digest" and value != shown["action_request"]["args"].get(name)
            },
            message=said.get("message", ""),
        )
    except (AttributeError, KeyError, TypeError, ValueError, ValidationError):
        raise DecisionError('Answer with {"type": "approve"}, or with edit, reject, dismiss or retry.') from None
    if reply.type == "edit" and not reply.changes and not shown["config"]["allow_accept"]:  # They agree with all of it.
        return reply.model_copy(
            update={"changes": {k: v for k, v in args.items() if v and k not in ("case", "digest")}}
        )
    if reply.type == "approve" and (reply.changes or said.keys() - {"type", "args", "by", "digest", "message"}):
        raise DecisionError("An approval can't change anything. Edit first, then approve the new card.")
    return reply
