"""The lane for the jobs that a shop declares: staff get a task, and the customer the shop's own words."""

from collections.abc import Mapping

from membrane.policy.refund.actions import CHANGE_ADDRESS, JOB
from membrane.policy.refund.history import describe
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import Part, news
from membrane.state.base import Reason
from membrane.state.proposal import Action, Change, EffectState, Fact
from membrane.state.refund.arguments import OrderArgs
from membrane.state.refund.asks import Ask
from membrane.state.refund.claims import OrderFacts
from membrane.state.refund.settings import Job

RETURN_LABEL = "return_label"  # The job of this name is done only for a return that has been granted.
_SHOWN = 600  # Characters of the customer's words, in the task.


def job_done_for(ask: Ask, job: Job, read: Fact | None, letters: Letters, suffix: str) -> Part | Reason:
    """`read` is its order, if it needs one."""
    found = OrderFacts(**read.value) if read else None
    order, first = found and found.order, letters.requests[0]
    if order and job.before_shipping and (order.has_shipped or order.cancelled):
        return Reason(code="already_shipped", text=f"Order {order.number} has been shipped or cancelled already.")
    number, to = (order.number, order.email) if order else ("", first.sender)
    shipped = f"job_{ask.job}" if order and f"job_{ask.job}" in letters.templates and ask.job != "done" else "job"
    deeds, mails = [], []
    if job.task:
        args = OrderArgs(order=number, customer=to, payment=order.payment_reference if order else "")
        about = f" Order {number}" if order else " The customer"
        text = f"{job.task.rstrip('.')}.{about}: “{' '.join(ask.evidence)[:_SHOWN]}”"
        deeds.append(Action(name=f"{ask.job}{suffix}", tool=JOB, args=args.plain(), text=text, by_staff=True))
        done = letters.the_shops(job.done, order=number) or letters.fill("job_done", date=first.received_at.date())
        mails.append(news(f"reply{suffix}", deeds[0], EffectState.SUCCEEDED, letters, done, to=to))
    hold = Reason(code="job_needs_approval", text=f"The job {ask.job} always needs approval.")
    return Part(
        reason=Reason(code="job", text=f"The customer asks for the job {ask.job}."),
        label=f"job/{ask.job}",
        to=to,
        says=[letters.the_shops(job.reply, order=number) or letters.fill(shipped, order=number)],
        deeds=deeds,
        news=mails,
        facts=[read] if read else [],
        holds=[hold] if job.needs_approval else [],
        context=describe(found.order, found.history) if found else (),
        changes=[Change(what=f"Job {ask.job}", after=job.task or "only a reply")],
    )


def is_before_shipping(deed: Action, jobs: Mapping[str, Job]) -> bool:
    """Whether it changes an order that has yet to leave. A job's action has the job's name, and perhaps a number."""
    job = jobs.get(deed.name) or jobs.get(deed.name.rpartition("_")[0])
    return deed.tool.endswith(CHANGE_ADDRESS) or bool(deed.tool == JOB and job and job.before_shipping)
