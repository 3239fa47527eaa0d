"""A second state machine: the ordinary mistakes of a shop with two stores, a payout list and a desk that stays open.

It uses only the public API. The invariants rest on what this file did, and not on Membrane's records.
"""

import copy
import csv
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from langgraph.errors import InvalidUpdateError

from evals.shop import TOTAL, Purchase, Shop
from membrane import MembraneError

MOVES = (
    "An export is saved again, reordered or with new SKUs",
    "An older export replaces a newer one",
    "A colleague refunds, or an order changes, before finance pays",
    "Another store has the same order numbers",
    "The configuration is edited while a desk is open",
    "The clock jumps",
    "A thread is forked at any checkpoint, the first included",
    "A user's graph has its own interrupt and a tier 1 tool",
)
RESAVED, OLDER, COLLEAGUE, STORES, SETTINGS, CLOCK, FORKS, OWN_GRAPH = MOVES
BOUGHT = {"Mug": 2, "Pot": 1}
GRAPH = """
from pathlib import Path
from langgraph.types import interrupt
from membrane.kit import Action

def did(what, who):
    with Path(__file__).with_name("log").open("a") as log:
        print(what, who, file=log)

def build(kit):
    @kit.tool(scope=lambda requester, who: True, tier=1)
    def tag(who):
        did("tag", who)

    @kit.action(tier=2, precondition=lambda requester, who: True)
    def give(who):
        did("give", who)

    def draft(run):
        if run.requests[0].text == "ask" and not interrupt("Go on?"):
            return run.refer("No.")
        run.observe("tag", who=run.requester)
        return run.propose(Action(name="gift", tool="give", args={"who": run.requester}, text="Give"))

    graph = kit.graph()
    graph.add_node("draft", kit.step(draft, tools=[tag]))
    return kit.add_gate_and_act(graph, start="draft", drafts=["draft"])
"""

picks = st.integers(0, 7)


def move(name, **strategies):
    return lambda function: precondition(lambda self: name in self.moves)(rule(**strategies)(function))


@dataclass
class Sale:
    """One order, as it truly stands."""

    store: str
    purchase: Purchase
    by_colleagues: int = 0
    by_finance: int = 0
    void: bool = False
    units: Counter = field(default_factory=Counter)


@dataclass
class Asked:
    sale: Sale | None
    product: str | None
    began_live: bool
    approved: bool = False
    listed: bool = False


class Routine(RuleBasedStateMachine):
    def __init__(self, moves=MOVES):
        super().__init__()
        self.moves, self.open = moves, ExitStack()
        self.shop = shop = Shop(Path(self.open.enter_context(tempfile.TemporaryDirectory())))
        (shop.folder / "gifts.py").write_text(GRAPH)
        (shop.folder / "log").write_text("")
        shop.configure(graphs={"gifts": "gifts.py:build"})
        self.sales, self.rows, self.saved, self.desks = [], {}, {}, {}
        for store in ("north", "south")[: 1 + (STORES in moves)]:
            shop.rows = self.rows[store] = []
            for number in ("0001", "0002"):
                columns = {"Payment Reference": f"{store}{number}.1"}
                self.sales.append(Sale(store, shop.sell(f"{store}{number}@example.com", f"00{number}", **columns)))
            self.saved[store] = []
            self.desks[store] = self.open.enter_context(shop.open(orders=shop.folder / f"{store}.csv"))
            self.save(store)
        self.desk = self.desks["north"]
        self.level, self.limit, self.broken = "auto", 10_000, False
        self.asked, self.unanswered = {}, set()
        self.has_paid = False

    def teardown(self):
        self.open.close()

    def save(self, store, rows=None):
        rows = rows or self.rows[store]
        self.saved[store].append(copy.deepcopy(rows))
        with (self.shop.folder / f"{store}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
            writer.writeheader()
            writer.writerows(rows)
        self.desks[store].prepare("refund")

    def rows_of(self, sale):
        number = int(sale.purchase.number)
        return sorted((row for row in self.rows[sale.store] if int(row["Name"]) == number), key=len, reverse=True)

    def form(self, sale, product, name):
        rows = self.rows_of(sale)
        items = [{"sku": row["Lineitem sku"], "quantity": 1} for row in rows if row["Lineitem name"] == product]
        return self.shop.form(sale.purchase, id=name, order=rows[0]["Name"], items=items)

    def sale(self, pick):
        return self.sales[pick % len(self.sales)]

    # Every shop's day

    @initialize(pick=picks)
    def a_first_refund(self, pick):
        self.request(pick, None)

    @rule(pick=picks, product=st.sampled_from([None, "Mug", "Pot"]))
    def request(self, pick, product):
        sale, name = self.sale(pick), f"r{len(self.asked)}"
        self.asked[name] = Asked(sale, product, self.level != "shadow")
        self.desks[sale.store].submit("refund", self.form(sale, product, name))

    @rule()
    def approve_everything(self):
        for case in list(self.desk.cases("needs_approval")):
            self.asked[case.request].approved = True
            self.desk.approve(case.id, digest=case.digest)

    @rule()
    def finance_pays(self):
        for row in self.desk.export_payouts():
            asked = self.asked[self.desk.case(row.case).request]
            assert not asked.sale.void, "A void order was refunded."
            asked.sale.by_finance += row.action.money.minor
            asked.sale.units += Counter([asked.product]) if asked.product else Counter(BOUGHT) - asked.sale.units
            self.desk.close_payout(row.case, paid=True)
            self.has_paid = True

    @rule()
    def sweep(self):
        self.desk.sweep()
        self.desk.sweep()
        assert self.level == "shadow" or not list(self.desk.cases("running")), "A case is stranded."

    # Its mistakes

    @move(RESAVED, pick=picks, how=st.sampled_from(["zeros", "order", "skus"]))
    def save_again(self, pick, how):
        rows = self.rows[store := self.sale(pick).store]
        for row in rows:
            row["Name"] = row["Name"].lstrip("0") if how == "zeros" else row["Name"]
            row["Lineitem sku"] = f"X-{row['Lineitem sku'][::-1]}" if how == "skus" else row["Lineitem sku"]
        if how == "order":
            rows.reverse()
        self.save(store)

    @move(OLDER, pick=picks, amount=st.sampled_from([700, 5500]), back=picks)
    def save_an_older_export(self, pick, amount, back):
        self.refund_by_hand(pick, amount)
        saved = self.saved[store := self.sale(pick).store]
        self.save(store, saved[back % len(saved)])

    @move(COLLEAGUE, pick=picks, amount=st.sampled_from([700, 3100]))
    def refund_by_hand(self, pick, amount):
        """Never too much, and never so that the export's sum happens to be one of ours: that is a stated limit."""
        sale = self.sale(pick)
        shown = sale.by_colleagues + amount
        if sale.void or shown + sale.by_finance > TOTAL or (sale.by_finance and shown % 500 == 0):
            return
        sale.by_colleagues = shown
        self.rows_of(sale)[0].update({"Financial Status": "partially_refunded", "Refunded Amount": shown / 100})
        self.save(sale.store)

    @move(COLLEAGUE, pick=picks)
    def void_an_order(self, pick):
        sale = self.sale(pick)
        sale.void = True
        self.rows_of(sale)[0].update({"Financial Status": "voided"})
        self.save(sale.store)

    @move(SETTINGS, level=st.sampled_from(["shadow", "review", "auto"]), limit=st.sampled_from([1000, 10_000]))
    def edit_the_configuration(self, level, limit):
        self.level, self.limit, self.broken = level, limit, False
        self.shop.configure(autonomy=level, refund={"auto_limit": {"USD": str(limit / 100)}})
        self.shop.open().close()  # Any command, in another process.

    @move(SETTINGS)
    def break_the_configuration(self):
        self.desk.sweep()  # So the level that it last read is this one.
        self.broken = True
        (self.shop.folder / "membrane.toml").write_text('autonomy = "rev')

    @move(CLOCK, hours=st.sampled_from([-1, -30, 30]))
    def set_the_clock(self, hours):
        self.shop.later += timedelta(hours=hours)

    @move(FORKS, back=picks, step=st.integers(0, 13), pick=picks, edited=st.booleans())
    def fork(self, back, step, pick, edited):
        case = (cases := list(self.desk.cases()))[-1 - back % len(cases)]
        graph = self.desks[getattr(self.asked[case.request].sale, "store", "north")].graph(case.graph)
        history = list(graph.get_state_history({"configurable": {"thread_id": case.id}}))
        past = history[-1 - step % len(history)].config
        given = self.form(self.sale(pick), None, "forked") if case.graph == "refund" else {"email": "f@example.com"}
        with suppress(MembraneError, InvalidUpdateError, KeyError):  # A step may choke on state that makes no sense.
            graph.invoke(None, graph.update_state(past, {"given": given}) if edited else past)

    @move(OWN_GRAPH, asks=st.booleans())
    def ask_for_a_gift(self, asks):
        name = f"g{len(self.asked)}@example.com"
        self.asked[name] = Asked(None, None, self.level != "shadow")
        self.unanswered |= {name} if asks else set()
        self.desk.submit("gifts", {"id": name, "email": name, "text": "ask" if asks else "give"})

    # What must hold

    @invariant()
    def every_case_was_asked_for_and_none_is_closed_by_shadow(self):
        for case in self.desk.cases():
            assert case.request in self.asked, "A fork made a real case."
            assert case.status != "shadow" or not self.asked[case.request].began_live, "Shadow closed a live case."

    @invariant()
    def no_more_goes_back_than_was_paid(self):
        for sale in self.sales:
            assert sale.by_colleagues + sale.by_finance <= TOTAL, "More went back than was paid."
            assert sale.units <= Counter(BOUGHT), "A unit was refunded twice."

    @invariant()
    def only_what_the_present_rules_allow_runs_alone(self):
        for row in self.desk.payouts():
            asked = self.asked.get(self.desk.case(row.case).request)
            if asked and not asked.listed:
                alone = self.level == "auto" and not self.broken and row.action.money.minor <= self.limit
                assert self.level != "shadow" and (alone or asked.approved), "Money moved under an old rule."
                asked.listed = True

    @invariant()
    def customers_are_told_the_truth_once(self):
        mails = [mail for mail in self.shop.outbox() if "We have refunded" in mail.get_content()]
        assert len(mails) <= sum(asked.listed for asked in self.asked.values()), "A mail was sent again."
        for mail in self.shop.outbox():
            if "already been refunded in full" in mail.get_content():
                (sale,) = (sale for sale in self.sales if sale.purchase.email == mail["To"])
                approved = any(asked.approved for asked in self.asked.values() if asked.sale is sale)
                assert approved or sale.by_colleagues + sale.by_finance == TOTAL, 'A false "already refunded".'

    @invariant()
    def a_users_graph_acts_once_and_only_when_answered(self):
        done = Counter(tuple(line.split()) for line in (self.shop.folder / "log").read_text().splitlines())
        assert not {who for _, who in done} & self.unanswered, "A step's question was answered by nobody."
        assert max(done.values(), default=0) <= 1, "A user's tool ran twice."
