"""kill -9, Ctrl-C and a failing database. After each, the operator sweeps and gives the same command again."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

from evals.faults.rows import Row
from evals.faults.trial import call, call_desk
from evals.peers.smtp import SmtpServer


def _start_and_approve(contender, ask):
    contender.start("1", ask)
    contender.approve("1")


def kill_anywhere(t, boundary=None):
    ask = t.ask(t.sell())
    t.threads.append("1")
    t.allow(ask)
    result = t.run(_start_and_approve, ask, kill_at=boundary)
    t.recover()
    t.run(_start_and_approve, ask)
    t.ends("refunded")
    return result


def kill_after_paying(t):
    """The provider tells the process to die, so that this hits the same moment in every contender."""
    t.allow(t.open_card())
    t.provider.on_refund = t.kill
    t.expect("never killed", t.run(call, "approve", "1").killed)
    t.provider.on_refund = None
    t.run(call, "approve", "1")
    t.ends("refunded")


def _whole_job(membrane, mail):
    """Whatever is left of it: submit, approve, and have finance pay."""
    desk = membrane.desk
    case = desk.submit("refund", mail)
    if case.status == "needs_approval":
        desk.approve(case.id)
    desk.export_payouts()
    for row in desk.payouts():
        desk.close_payout(row.case, paid=True)


def kill_a_mail_anywhere(t, boundary=None):
    order = t.sell()
    t.allow(t.ask(order))
    mail = t.shop.mail(order.email, f"Both mugs of order {order.number} came broken.")
    with SmtpServer() as smtp:
        t.shop.use_smtp(smtp)
        result = t.run(_whole_job, mail, kill_at=boundary)
        t.recover()
        t.must(_whole_job, mail)
        (case,) = t.desk("cases")
        if case.reason == "reply_unknown":  # SMTP can't be asked, so a person looks in the sent mail.
            t.desk("record", case.id, "reply", happened=bool(smtp.mails))
            if not smtp.mails:
                t.desk("retry", case.id)
        t.ends("refunded")
        t.expect(f"{len(smtp.mails)} replies", len(smtp.mails) == 1)
    return result


def kill_a_payout_anywhere(t, boundary=None):
    order = t.shop.sell(**{"Payment Reference": "cheque"})
    mail = t.shop.mail(order.email, f"Both mugs of order {order.number} came broken.")
    result = t.run(_whole_job, mail, kill_at=boundary)
    t.recover()
    t.must(_whole_job, mail)
    t.ends("refunded")
    t.expect("paid twice", [len(t.desk("payouts", batch=number)) for number in (1, 2)] == [1, 0])
    t.expect("replies", ["have refunded" in mail.get_content() for mail in t.shop.outbox()] == [False, True])
    return result


def _sweep_twice(membrane):
    for _ in range(2):
        membrane.place.later += timedelta(minutes=2)
        membrane.desk.sweep()


def kill_a_sweep_anywhere(t, boundary=None):
    """The sweep is sending again what never arrived."""
    t.allow(t.open_card())
    t.provider.fail_next_refund(None, work=False)
    t.must(call, "approve", "1")
    result = t.run(_sweep_twice, kill_at=boundary)
    t.shop.later += timedelta(minutes=4)
    t.ends("refunded")
    return result


def postgres_fails(t, *, stays_down):
    """At the worst moment: the provider has paid, and its answer is on the way."""
    t.allow(t.open_card())

    def fail():
        t.provider.on_refund = None
        t.postgres.crash()
        if not stays_down:
            t.postgres.start()

    t.provider.on_refund = fail
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(t.run, call, "approve", "1")
        if stays_down:
            wait([running], timeout=90)  # DBOS's run never ends without its database.
            t.postgres.start()
        running.result()
    t.run(call, "approve", "1")
    t.ends("refunded")


def smtp_drops(t):
    ask = t.open_card()
    t.allow(ask)
    with SmtpServer() as smtp:
        t.shop.use_smtp(smtp)
        smtp.drop_after_data = True
        t.run(call_desk, "approve", [ask.form["id"]], {})
        smtp.drop_after_data = False
        t.ends("needs_review")
        t.desk("record", ask.form["id"], "reply", happened=True)
        t.ends("refunded")
        t.expect("replied twice", len(smtp.mails) == 1)


def ctrl_c(t):
    asks = [t.ask(t.sell()) for _ in range(3)]
    for ask in asks:
        t.allow(ask)
    (t.shop.folder / "in.jsonl").write_text("\n".join(json.dumps(ask.form) for ask in asks))
    args = ["run", "refund", str(t.shop.folder / "in.jsonl"), "--autonomy", "auto"]
    options = {"env": t.shop.process_environ(), "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    t.shop.configure(autonomy="auto")
    with subprocess.Popen([sys.executable, "-m", "membrane", *args], preexec_fn=_heed_ctrl_c, **options) as process:
        t.provider.on_refund = lambda: process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    t.provider.on_refund = None
    t.expect("unclean stop", process.returncode == 130 and "Traceback" not in errors)
    t.expect("stuck", [line["status"] for line in t.shop.command(*args)] == ["refunded"] * 3)


def _heed_ctrl_c():
    """A shell starts its background jobs with the signal ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


ROWS = [
    Row("kill -9 just after paying", kill_after_paying),
    Row("kill -9 at every boundary: a form, approved in the graph", kill_anywhere, enumerated=True),
    Row(
        "kill -9 at every boundary: a mail, judged, approved and answered by SMTP",
        kill_a_mail_anywhere,
        baselines=False,
        providers=("strict", "localstripe", "shopify"),
        enumerated=True,
    ),
    Row(
        "kill -9 at every boundary: a mail, paid by the payout list",
        kill_a_payout_anywhere,
        baselines=False,
        providers=("strict",),
        enumerated=True,
    ),
    Row("kill -9 at every boundary: a sweep that sends again", kill_a_sweep_anywhere, baselines=False, enumerated=True),
    Row("Postgres restarts mid-run", lambda t: postgres_fails(t, stays_down=False), databases=("postgres",)),
    Row(
        "Postgres stays down until the run ends", lambda t: postgres_fails(t, stays_down=True), databases=("postgres",)
    ),
    Row("SMTP drops after `DATA`", smtp_drops, baselines=False),
    Row("Ctrl-C during a payment", ctrl_c, baselines=False),
]
