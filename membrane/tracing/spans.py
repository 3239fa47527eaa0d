"""Turns a case's events into spans, and people's decisions into feedback."""

from langsmith import RunTree, get_current_run_tree, get_tracing_context

from membrane.checkpoints.database import Database
from membrane.checkpoints.row_cache import UnsavedEvent
from membrane.state.base import Json
from membrane.state.case import Status
from membrane.tracing.client import CaseClient


def current(client: CaseClient) -> RunTree | None:
    run = get_current_run_tree()
    return run if run and run.ls_client is client and not run.extra.get("__disabled") else None


def record(client: CaseClient, db: Database, project: str, note: UnsavedEvent) -> None:
    if get_tracing_context()["enabled"] is False:
        return
    parent = current(client)
    if feedback := _feedback(note, parent):
        with db.read() as tx:
            events = tx.cases.events(note.case)
        shown = [e for e in events if e.kind == "proposal" or e.data.get("status") == Status.NEEDS_REVIEW]
        if shown and (trace := shown[-1].data.get("trace")):
            client.give_feedback(trace, comment=note.text, **feedback)

    if parent:
        span = parent.create_child(note.kind, "tool", tags=[note.kind])
    elif note.kind != "input":  # Such as a decision, or an effect that a sweep has settled.
        span = RunTree(name=note.kind, run_type="tool", tags=[note.kind], session_name=project, ls_client=client)
        span.add_metadata({"case_id": note.case, "thread_id": note.case})
    else:
        return
    span.post()
    span.end(outputs={"text": note.text, **note.data})
    span.patch()


def _feedback(note: UnsavedEvent, parent: RunTree | None) -> Json | None:
    match note.kind, note.data:
        case "audit", {"upheld": upheld}:
            return {"key": "audit", "score": int(upheld)}
        case "grant", _ if not parent or parent.metadata.get("langgraph_node") == "gate":
            return {"key": "review", "score": 1, "value": "approved"}  # What `permit` grants is no review.
        case "decision", {"fields": fields}:
            return {"key": "review", "score": 0, "value": "edited", "correction": fields}
        case "decision", {"by": by} if note.text.startswith(f"{by} rejected"):
            return {"key": "review", "score": 0, "value": "rejected"}
        case "status", {"reason": "dismissed"}:
            return {"key": "review", "score": 0, "value": "dismissed"}
    return None
