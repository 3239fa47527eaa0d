"""From the notes to the inbox: one draft, one critique, one revision."""

import json

from membrane.errors import DecisionError, Outage
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.nodes.judge import ask_within
from membrane.nodes.run import Run
from membrane.policy.budget import SURRENDER
from membrane.policy.research import drafts, questions
from membrane.policy.sentences import words_of
from membrane.state.base import Json, Reason, digest
from membrane.state.case import Status
from membrane.state.editing import Control
from membrane.state.graph import Update
from membrane.state.proposal import Action, Proposal
from membrane.state.research.graph import ResearchState
from membrane.state.research.notes import Done, Draft, Note, Outline
from membrane.state.verdict import Question
from membrane.tools.memory import REMEMBER
from membrane.tools.research.tools import READ_NOTE, SAVE_DRAFT

_KEEP = {"all": "The draft, and what it proposes to remember", "draft": "Only the draft"}
_FOR_A_PERSON = Reason(code="draft_ready", text="A first draft is always read by a person.")


def write(run: Run[ResearchState]) -> Update:
    notes, left_out = _notes(run)
    if not notes:
        return {"draft": Draft()}
    remarks = [f"Notes that did not fit the writer's prompt: {left_out}."] * bool(left_out)
    said = _ask(run, questions.to_write(words_of(run.requests), notes))
    if isinstance(said, str):
        why = f"These are the reader's notes, since no draft was written. {said}"
        return {"draft": drafts.remarked(drafts.unwritten(notes), why, *remarks)}
    draft = drafts.written(said, notes, run.requests[0].text, run.outgoing)
    return {"draft": drafts.remarked(draft, *remarks)}


def critique(run: Run[ResearchState]) -> Update:
    draft = run.state.draft
    if not any(claim.citations for claim in draft.claims):
        return {}
    said = _ask(run, questions.to_critique(words_of(run.requests), draft.claims))
    if isinstance(said, str):
        return {"draft": drafts.remarked(draft, f"There was no critique. {said}")}
    return {"draft": drafts.criticised(draft, said)}


def revise(run: Run[ResearchState]) -> Update:
    draft, (notes, _) = run.state.draft, _notes(run)
    said = _ask(run, questions.to_write(words_of(run.requests), notes, draft.claims))
    if isinstance(said, str):
        return {"draft": drafts.remarked(draft, f"There was no revision. {said}")}
    return {"draft": drafts.revised(draft, drafts.written(said, notes, run.requests[0].text, run.outgoing))}


def deliver(run: Run[ResearchState]) -> Update:
    """If the budget stopped the queue, a person chooses between more budget and the draft as it is."""
    answer, stopped = run.state.answer, run.state.stopped
    result = Outline(**run.state.about["result"]) if answer else _result(run)
    run.about(result=result.model_dump(mode="json", exclude={"passages"}))
    if stopped:
        spent = stopped.code.removeprefix(SURRENDER)
        advice = "Give it a fresh budget, or keep the draft as it is."
        why = f"The queue ran out of {spent}, so the draft is partial. Tasks left: {len(run.state.queue)}. {advice}"
        return run.refer(Reason(code=stopped.code, text=why))
    keep = answer.fields["keep"] if answer else "all"
    save = f"Save the draft as drafts/{run.file.id}.md"
    actions = [Action(name="draft", tool=SAVE_DRAFT, args={"subject": "As Markdown", "body": result.text}, text=save)]
    for number, text in enumerate(result.remember if keep == "all" else (), 1):
        actions.append(Action(name=f"memory_{number}", tool=REMEMBER, args={"text": text}, text=f"Remember: {text}"))
    flawed = sum(bool(claim.flaw) for claim in result.claims)
    counts = f"Claims: {len(result.claims)}, unsupported: {flawed}, open questions: {len(result.open_questions)}."
    proposal = Proposal(
        outcome=Status.COMPLETED,
        reason=Reason(code="draft_accepted", text=counts),
        actions=tuple(actions),
        holds=(_FOR_A_PERSON,),
        basis={"keep": keep},
    )
    return {"proposal": proposal}


class DraftEditor(Editor):
    """A person may take a draft as it is, with or without its entries for memory."""

    def offered(self, case: CaseFile) -> list[Control]:
        value = case.answer.fields.get("keep", "all") if case.answer else "all"
        return [Control(name="keep", label="Keep", kind="choice", value=value, options=_KEEP)] * (
            "result" in case.about
        )

    def amend(self, case: CaseFile, changes: Json) -> Json:
        if "result" not in case.about:
            raise DecisionError("This case has no draft yet. Try it again, or dismiss it.")
        if changes.keys() != {"keep"} or str(changes["keep"]) not in _KEEP:
            raise DecisionError("On a draft, set keep to all, or to draft so that nothing is remembered.")
        return changes

    def of_what_if(self, proposal: Proposal) -> Json:
        return {}


def _result(run: Run[ResearchState]) -> Outline:
    draft, done = run.state.draft, run.state.done
    left = [f"Not looked into: {task.query}" for task in run.state.queue]
    left += [f"{entry.task.query[:300]} ({entry.gist})" for entry in done if not entry.found][:10]
    dropped = sum(entry.dropped for entry in done)
    remarks = ["The budget ran out before the reading was done."] * bool(run.state.stopped)
    remarks += [f"Notes dropped, since their quote is not in the passages: {dropped}."] * bool(dropped)
    whole = drafts.remarked(draft, *remarks, *run.state.remarks)
    whole = whole.model_copy(update={"open_questions": (*draft.open_questions, *left)})
    return Outline(text=drafts.as_markdown(run.requests[0].text, whole), **dict(whole))


def _ask(run: Run[ResearchState], question: Question) -> Json | str:
    """The answer, or why there is none."""
    (answer,) = ask_within(run, run.settings.research.budget, [question])
    if isinstance(answer, Reason):
        return answer.text
    return answer.failure.text if answer.failure else answer.output or {}


def _notes(run: Run[ResearchState]) -> tuple[list[Note], int]:
    return drafts.for_the_writer([_read(run, entry) if entry.file else entry.imagined for entry in run.state.done])


def _read(run: Run[ResearchState], entry: Done) -> list[Note]:
    text = run.observe(READ_NOTE, name=entry.file).value
    if digest(text) != entry.digest:
        raise Outage(f"The note {entry.file} has been changed. The next run writes it anew.")
    return [Note(**note) for note in json.loads(text)]
