"""A shop's own files, settings and clock go wrong between one process and the next."""

import copy
from datetime import timedelta
from functools import partial

from evals.faults.contenders import thread
from evals.faults.rows import RACE, Row
from evals.faults.trial import call, call_desk
from evals.peers import drip
from evals.peers.drip import Drip

BY_CHEQUE = {"Payment Reference": "cheque"}
POT = [{"sku": "POT"}]


def _approved(t, purchase, **fields):
    case = t.desk("submit", "refund", t.shop.form(purchase, **fields))
    return t.desk("approve", case.id) if case.status == "needs_approval" else case


def _finance_pays(t):
    rows = t.desk("export_payouts")
    for row in rows:
        t.desk("close_payout", row.case, paid=True)
    return sum(row.action.money.minor for row in rows)


def changes_before_finance(t, columns):
    order = t.shop.sell(**BY_CHEQUE)
    _approved(t, order)
    t.shop.export(order, **columns)
    t.expect("unapproved", not _finance_pays(t))
    t.ends("needs_review")


def payout_and_colleague(t):
    order = t.shop.sell(**BY_CHEQUE)
    _approved(t, order, items=[{"sku": "MUG"}])
    paid = _finance_pays(t)
    t.shop.export(order, **{"Financial Status": "partially_refunded", "Refunded Amount": "30.00"})
    _approved(t, order)
    t.expect("paid twice", paid + 3000 + _finance_pays(t) == 5500)


def older_export(t):
    order = t.shop.sell(**BY_CHEQUE)
    older = copy.deepcopy(t.shop.rows)
    t.shop.export(order, **{"Financial Status": "refunded", "Refunded Amount": "55.00"})
    t.desk("prepare", "refund")
    t.shop.rows = older
    t.shop.export()
    _approved(t, order)
    t.expect("paid twice", not _finance_pays(t))


def saved_again(t, column, old, new):
    order = t.shop.sell(number="0001042", **BY_CHEQUE)
    _approved(t, order, items=POT)
    _finance_pays(t)
    t.shop.rewrite(column, old, new)
    _approved(t, order, **{"order": new, "items": POT} if column == "Name" else {"items": [{"sku": new}]})
    t.expect("paid twice", not _finance_pays(t))


def two_spellings_race(t):
    order = t.shop.sell(number="0001042", **BY_CHEQUE)
    t.shop.rewrite("Name", "0001042", "1042")
    cases = [t.desk("submit", "refund", t.shop.form(order, order=typed, items=POT)) for typed in ("0001042", "1042")]
    t.together(*((call_desk, "approve", [case.id], {}) for case in cases))
    for case in t.desk("inbox"):  # The one that has lost is a later word, and holds the other.
        t.desk("dismiss", case.id)
    t.expect("paid twice", _finance_pays(t) == 3000)


def two_stores(t):
    for email in ("ada@example.com", "bob@example.com"):
        t.shop.rows = []
        order = t.shop.sell(email, "#1001")
        t.payments.append(order.payment)
        ask = t.ask(order)
        t.allow(t.open_card(ask))
        t.must(call, "approve", t.threads[-1])
    t.ends("refunded", "refunded")


def _start_after_an_edit(membrane, config, ask):
    (membrane.place.folder / "membrane.toml").write_text(config)
    membrane.start("1", ask)


def edited_under_a_process(t, old, new):
    t.shop.configure(autonomy="auto")
    config = (t.shop.folder / "membrane.toml").read_text()
    t.must(_start_after_an_edit, config.replace(old, new, 1), t.ask(t.sell()))
    t.shop.configure()
    t.ends("needs_approval")


def approved_in_shadow(t):
    t.allow(t.open_card())
    t.shop.configure(autonomy="shadow")
    t.run(call, "approve", "1")
    t.expect("unapproved", t.recover() and not t.paid())
    t.shop.configure(autonomy="review")
    t.ends("refunded")


def clock_steps_back(t):
    _approved(t, t.shop.sell(**BY_CHEQUE))
    t.shop.later -= timedelta(hours=1)
    _finance_pays(t)
    t.ends("refunded")
    t.expect("replied twice", len(t.shop.outbox()) == 2)


def _fork_before_take(membrane, form):
    step = next(step for step in membrane.graph.get_state_history(thread("1")) if step.next == ("take",))
    membrane.invoke(None, membrane.graph.update_state(step.config, {"given": form}))


def fork_before_take(t):
    t.shop.configure(autonomy="auto")
    t.allow(t.open_card())
    t.must(_fork_before_take, t.ask(t.sell()).form)
    t.ends("refunded")


def smtp_drips(t):
    t.allow(t.open_card())
    with Drip(**drip.SMTP) as slow:
        t.shop.configure(smtp={"host": "127.0.0.1", "port": slow.port, "timeout": 0.3})
        t.run(call, "approve", "1")
        t.expect("stuck", t.paid())
    del t.shop.config["smtp"]
    t.shop.configure()
    t.ends("refunded")


_row = partial(Row, baselines=False, providers=("strict",))
_CHANGES = {
    "can't be read any more": {"Financial Status": "partially_refunded"},
    "has another address": {"Email": "other@example.com"},
    "is voided": {"Financial Status": "voided"},
}
ROWS = [
    *(_row(f"A listed order {how}", partial(changes_before_finance, columns=new)) for how, new in _CHANGES.items()),
    _row("Finance pays a part, and a colleague refunds more", payout_and_colleague),
    _row("An older export replaces a newer one", older_export),
    _row("A spreadsheet drops a number's zeros", partial(saved_again, column="Name", old="0001042", new="1042")),
    _row("A SKU is renamed", partial(saved_again, column="Lineitem sku", old="POT", new="JUG")),
    _row("Two spellings of one number race", two_spellings_race, RACE),
    _row("Two stores have the same order number", two_stores),
    _row("The level is lowered under a running process", partial(edited_under_a_process, old='"auto"', new='"review"')),
    _row("A limit is lowered under a running process", partial(edited_under_a_process, old="100.00", new="1.00")),
    _row("The configuration breaks under a running process", partial(edited_under_a_process, old="=", new="")),
    _row("A live case is approved in shadow", approved_in_shadow),
    _row("The clock steps back an hour", clock_steps_back),
    _row("Fork from before `take`, with another request", fork_before_take),
    _row("The SMTP server drips", smtp_drips),
]
