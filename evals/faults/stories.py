"""One order, asked about by mail, on the page, by a withdrawal and through staff, and all that follows an approval.

What is given is judged from Stripe's records, finance's own and the warehouse's, and never from Membrane's ledger.
"""

import re
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from langchain_core.messages import AIMessage

from evals.faults.machine import PRICES, CarelessStripe
from evals.peers.customer import Customer, links_in, parsed
from evals.peers.models import an_ask, reading
from evals.shop import ARRIVED, Shop
from membrane import MembraneError
from membrane.testing import ScriptedModel

BOUGHT = Counter(MUG=2, POT=1)
WISHES = {
    "refund": ("damaged_in_transit", "refund"),
    "return": ("changed_mind", "refund"),
    "job": ("damaged_in_transit", "replacement"),
    "credit": ("damaged_in_transit", "store_credit"),
}
OPEN = ("running", "needs_approval", "needs_review", "needs_info", "awaiting_return", "refund_pending")
FEE = 100
RULES = [
    {"name": "Postage", "when": {"clause": "changed_mind", "remedy": "refund"}, "fee": {"USD": "1.00"}},
    {"name": "Bonus", "when": {"remedy": "store_credit"}, "bonus_percent": 5},
]
NONSENSE = AIMessage("It talks nonsense.")

skus, picks = st.sampled_from(list(BOUGHT)), st.integers(0, 3)
wishes = st.sampled_from(["refund", "return", "return", "job", "credit"])


def units_worth(minor):
    """The prices are such that a sum says which units it is for, with or without the fee or the bonus."""
    pots, rest = divmod(minor + FEE, PRICES["POT"])
    return +Counter(POT=pots, MUG=rest // PRICES["MUG"])


def units_named(text):
    return sum((Counter({name.upper(): int(n)}) for n, name in re.findall(r"(\d) × (Mug|Pot)", text)), Counter())


def with_a_case(*statuses):
    """So that few moves are wasted."""
    return precondition(lambda self: any(True for _ in self.desk.cases(*statuses)))


class Stories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.open, self.has_paid = ExitStack(), False
        self.wanted = Counter()  # The units that the customer has asked for, and that nobody has dropped.
        self.only_on_return = set()  # SKUs that have only ever been asked for as returns.
        self.ever_asked = set()
        self.most = {}  # For a SKU whose request was taken back or stopped: what had been given by then.
        self.unread = {}  # For each later word that nobody has read: what had been given by then, and the cases.
        self.handed, self.paid, self.done = {}, {}, Counter()  # Finance's rows, those that it has paid, and jobs.
        self.shelf, self.letters_seen = Counter(), 0

    @initialize(by_card=st.booleans(), level=st.sampled_from(["auto", "review"]), wish=wishes, count=st.integers(1, 2))
    def open_the_shop(self, by_card, level, wish, count):
        self.shop = shop = Shop(Path(self.open.enter_context(tempfile.TemporaryDirectory())))
        self.stripe = self.open.enter_context(CarelessStripe()) if by_card else None
        if by_card:
            shop.use_stripe(self.stripe)
        shop.later, shop.config["refund"]["clauses"]["damaged_in_transit"]["refund_shipping"] = (
            ARRIVED - datetime.now(UTC),
            False,
        )
        limits = {name: {"USD": "100.00"} for name in ("replacement", "store_credit")}
        portal = {"url": "http://testserver", "withdrawal": True, "withdrawal_clause": "changed_mind"}
        refund = {"remedy_limits": limits, "rules": RULES if level == "auto" else []}
        shop.configure(autonomy=level, portal=portal, refund=refund, mail={"daily_replies": 500})
        self.order, self.model = shop.sell(), ScriptedModel()
        self.desk = self.open.enter_context(shop.open(model=self.model))
        self.browser = Customer(self.desk)
        self.browser.post("/returns", data={"order": self.order.number, "email": self.order.email})
        self.link = links_in(shop.outbox()[0])[0]
        self.ask_on_the_page("MUG", count, wish, is_the_newest_link=False)
        self.approve(0)

    def teardown(self):
        self.open.close()

    # What we know

    def given(self):
        sums = [*self.handed.values(), *(self.stripe.refunded(self.order.payment) if self.stripe else ())]
        return sum(map(units_worth, sums), self.done.copy())

    def refunds(self):
        return [*self.paid.values(), *(self.stripe.refunded(self.order.payment) if self.stripe else ())]

    def pick(self, back, *statuses):
        cases = list(self.desk.cases(*statuses))
        return cases[-1 - back % len(cases)] if cases else None

    def about(self, case):
        """The SKUs that its requests name, but for those that a later one has taken the place of."""
        requests = self.desk.card(case.id).requests
        since = max(at for at, request in enumerate(requests) if at == 0 or request.supersedes)
        said = " ".join(f"{request.text} {request.fields}" for request in requests[since:]).upper()
        return {sku for sku in BOUGHT if sku in said}

    def is_being_dealt_with(self, sku):
        return any(sku in self.about(case) for case in self.desk.cases(*OPEN))

    def note_the_wish(self, sku, count, wish):
        self.wanted[sku] = min(self.before[sku] + count, BOUGHT[sku])
        self.most.pop(sku, None)
        if wish != "return":
            self.only_on_return.discard(sku)
        elif sku not in self.ever_asked:
            self.only_on_return.add(sku)
        self.ever_asked.add(sku)

    def drop(self, named, *, for_good=False):
        for sku in named:
            self.wanted[sku] = 0
            if for_good and not self.is_being_dealt_with(sku):
                self.most[sku] = self.given()[sku]

    def write(self, text, *asks):
        self.model.replies[:] = [reading(*asks) if asks else NONSENSE] + [NONSENSE] * 99
        case = self.desk.submit("refund", self.shop.mail(self.order.email, f"Order {self.order.number}: {text}"))
        self.model.replies[:] = [NONSENSE] * 99
        return case

    def page(self, is_the_newest_link=False):
        self.shop.later += timedelta(minutes=20)  # The page limits how often it is used.
        links = [link for mail in self.shop.outbox() for link in links_in(mail)]
        return self.browser.get(links[-1] if is_the_newest_link else self.link)

    # The customer

    @rule(sku=skus, count=st.integers(1, 2), wish=wishes, is_the_newest_link=st.booleans())
    def ask_on_the_page(self, sku, count, wish, is_the_newest_link):
        page, (clause, remedy), self.before = self.page(is_the_newest_link), WISHES[wish], self.given()
        if not parsed(page).xpath(f"//input[@name='units:{sku}']"):
            return
        count = min(count, int(parsed(page).xpath(f"//input[@name='units:{sku}']")[0].get("max", 1)))
        typed = {f"units:{each}": str(count * (each == sku)) for each in BOUGHT}
        mails = [case for case in self.desk.inbox() if case.status == "needs_review"]
        typed["is_all"] = "yes" if all(self.about(case) == {sku} for case in mails) else "no"
        check = self.browser.press(page, "Continue", reason=clause, **typed, **{f"remedy:{clause}": remedy})
        if ">Confirm<" in check.text and "We have your request" in self.browser.press(check, "Confirm").text:
            self.note_the_wish(sku, count, wish)

    @precondition(lambda self: len(self.desk.inbox()) < 3)
    @rule(sku=skus, wish=wishes, is_read=st.booleans())
    def ask_by_mail(self, sku, wish, is_read):
        self.before, (clause, remedy) = self.given(), WISHES[wish]
        ask = an_ask("remedy", (1 + list(BOUGHT).index(sku), 1), clause=clause, wishes=[remedy])
        if self.write(f"one {sku.lower()}, please.", *[ask] * is_read).status != "denied":
            self.note_the_wish(sku, 1, wish if is_read else "refund")

    @precondition(lambda self: len(self.desk.inbox()) < 2)
    @rule(sku=skus)
    def withdraw(self, sku):
        self.before, form = self.given(), {"step": "confirm", "name": "Ada", "items": sku.lower()}
        self.shop.later += timedelta(minutes=20)
        cases = len(list(self.desk.cases()))
        self.browser.post("/returns/withdraw", data=form | {"order": self.order.number, "email": self.order.email})
        if len(list(self.desk.cases())) > cases:
            self.note_the_wish(sku, 1, "refund")

    @precondition(lambda self: "POT" not in self.ever_asked)
    @rule(wish=wishes, is_the_newest_link=st.booleans())
    def withdraw_from_one_and_report_another(self, wish, is_the_newest_link):
        self.withdraw("POT")
        self.ask_on_the_page("MUG", 1, wish, is_the_newest_link)

    @with_a_case(*OPEN)
    @rule(back=picks)
    def take_back_on_the_page(self, back):
        page = parsed(self.page())
        if not (forms := page.xpath("//form[input[@value='take_back']]")):
            return
        form = forms[back % len(forms)]
        case = self.desk.case(form.fields["replaces"].partition(":")[0])
        check = self.browser.post(form.action, data=dict(form.form_values()))
        if ">Confirm<" in check.text and "We have your request" in self.browser.press(check, "Confirm").text:
            self.drop(self.about(case))
            if "A colleague has to approve" not in check.text and "can't work this one out" not in check.text:
                self.take_as_called_off(case, units_named(form.getparent().text_content()))
                owed = [f"{row.case}:{row.action.name}" for row in self.desk.payouts()]
                owed += parsed(self.page()).xpath("//input[@name='replaces']/@value")
                assert form.fields["replaces"] not in owed, "What was taken back is still to be given."

    def take_as_called_off(self, case, units):
        for sku in units:
            others = (each for each in self.desk.cases(*OPEN) if each.id != case.id)
            if units[sku] + self.given()[sku] >= BOUGHT[sku] and not any(sku in self.about(each) for each in others):
                self.most[sku] = self.given()[sku]

    @with_a_case(*OPEN)
    @rule(bearing=st.sampled_from(["takes_back", "chases"]))
    def write_about_a_request(self, bearing):
        waiting = {case.id: case for case in self.desk.cases(*OPEN)}
        self.write("about that.", an_ask("other", request=1, bearing=bearing, tracking=""))
        if bearing == "takes_back":
            self.drop({sku for case in waiting.values() for sku in self.about(case)})

    @with_a_case(*OPEN)
    @rule()
    def write_what_no_model_can_read(self):
        given, earlier = self.given(), {case.id for case in self.desk.cases()}
        self.unread[self.write("do NOT go on with it.").id] = given, earlier

    # Staff

    def staff(self, action):
        with suppress(MembraneError):
            return action()
        return None

    @with_a_case("needs_approval")
    @rule(back=picks)
    def approve(self, back):
        if case := self.pick(back, "needs_approval"):
            self.staff(lambda: self.desk.approve(case.id))
            if self.desk.case(case.id).status == "denied":
                self.drop(self.about(case))

    @with_a_case("needs_review")
    @rule(back=picks)
    def give_terms(self, back):
        if (case := self.pick(back, "needs_review")) and case.id not in self.unread and (named := self.about(case)):
            terms = {"order": self.order.number, "clause": "damaged_in_transit", "items": dict.fromkeys(named, 1)}
            if self.staff(lambda: self.desk.edit(case.id, **terms)):
                self.only_on_return -= named
                self.drop(named)

    @with_a_case("needs_review", "needs_approval")
    @rule(back=picks)
    def dismiss(self, back):
        if (case := self.pick(back, "needs_review", "needs_approval")) and self.staff(lambda: self.dismissed(case)):
            self.drop(self.about(case))

    def dismissed(self, case):
        self.unread.pop(case.id, None)
        return self.desk.dismiss(case.id)

    @with_a_case("refund_pending", "awaiting_return")
    @rule(back=picks)
    def stop(self, back):
        if (case := self.pick(back, "refund_pending", "awaiting_return")) and self.staff(
            lambda: self.desk.stop(case.id)
        ):
            self.drop(self.about(case), for_good=True)
            self.must_have_been_told(case)

    @precondition(lambda self: any(case.reason == "for_staff" for case in self.desk.inbox()))
    @rule(back=picks, can_be_done=st.booleans())
    def do_a_job(self, back, can_be_done):
        jobs = [case for case in self.desk.cases("needs_review") if case.reason == "for_staff"]
        case = jobs[-1 - back % len(jobs)] if jobs else None
        job = case and next((e.action for e in self.desk.card(case.id).effects if e.state == "pending"), None)
        if not job or any(each.startswith("On hold") for each in self.desk.cautions(case.id)):
            return
        if can_be_done:
            self.done += units_worth(job.money.minor)
            self.desk.record(case.id, job.name, happened=True)
        else:
            assert self.desk.dismiss(case.id, action=job.name).status != "completed", "A job that failed is completed."
            self.drop(self.about(case), for_good=True)
            self.must_have_been_told(case)

    def must_have_been_told(self, case):
        told = [mail.get_body().get_content() for mail in self.shop.outbox()[self.letters_seen :]]
        assert any("Not done" in words for words in told), "A promise was dropped in silence."

    @with_a_case("awaiting_return")
    @rule(back=picks, sku=skus, is_damaged=st.sampled_from([False, False, True]))
    def take_a_parcel(self, back, sku, is_damaged):
        if not (case := self.pick(back, "awaiting_return")):
            return
        self.hand_finance_a_batch()
        before, lot = self.given(), {"damaged" if is_damaged else "items": {sku: 1}}
        if after := self.staff(lambda: self.desk.confirm_return(case.id, **lot)):
            self.shelf[sku] += 1
            assert after.status not in ("needs_approval", "needs_review"), "A granted return went back to a person."
            self.hand_finance_a_batch()
            assert self.given() - before <= Counter({sku: not is_damaged}), "Goods were paid that never came."

    @precondition(lambda self: any(not row.batch for row in self.desk.payouts()))
    @rule()
    def hand_finance_a_batch(self):
        self.handed |= {(row.case, row.effect): row.action.money.minor for row in self.desk.export_payouts()}

    @precondition(lambda self: self.handed)
    @rule(back=picks, is_paid=st.booleans(), then=st.sampled_from(["retry", "stop", None]))
    def hear_from_finance(self, back, is_paid, then):
        case, effect = row = [*self.handed][-1 - back % len(self.handed)]
        if is_paid and row in self.paid:
            return
        if is_paid:
            self.paid[row] = self.handed[row]
        else:
            self.paid.pop(row, None), self.handed.pop(row)
        self.desk.close_payout(case, paid=is_paid, effect=effect)
        if not is_paid:
            for sku in self.about(self.desk.case(case)):
                self.wanted[sku] = min(self.wanted[sku], self.given()[sku] + 1)
            if then and self.staff(lambda: getattr(self.desk, then)(case)) and then == "stop":
                self.drop(self.about(self.desk.case(case)))

    @rule(days=st.sampled_from([0, 0, 12, 25]))
    def let_time_pass(self, days):
        if self.shop.later + timedelta(days=days) < ARRIVED + timedelta(days=27) - datetime.now(UTC):
            self.shop.later += timedelta(days=days)
        for case in self.desk.sweep():
            if "did not come in time" in str(self.desk.card(case.id).effects):
                self.drop(self.about(case))

    # What must hold

    @invariant()
    def nothing_is_given_twice_or_against_the_customers_word(self):
        given = self.given()
        self.has_paid |= bool(given)
        assert given <= BOUGHT, "A unit was settled twice."
        assert all(given[sku] <= most for sku, most in self.most.items()), "What was called off was given."
        assert all(given[sku] <= self.shelf[sku] for sku in self.only_on_return), "Goods were paid that never came."
        for then, earlier in self.unread.values():
            newer = {case.id for case in self.desk.cases() if case.amount} - earlier  # Those aren't held.
            assert given <= then or newer, "Something was given before the customer's word was read."

    @invariant()
    def a_fee_is_kept_once_and_only_from_a_return(self):
        kept = Counter()
        for (case, _), minor in self.handed.items():
            kept[case] += -minor % PRICES["MUG"]
        assert set(kept.values()) <= {0, FEE}, "A fee was kept twice."
        assert self.shelf or not any(minor % PRICES["MUG"] for minor in self.refunds()), "A fee was not due."

    @invariant()
    def every_unit_is_settled_or_in_a_queue(self):
        given = self.given()
        for sku, count in self.wanted.items():
            assert given[sku] >= count or self.is_being_dealt_with(sku), "What was asked is lost."
        waits = bool(self.desk.inbox() or list(self.desk.cases("needs_info")))
        assert all(case.reason == "on_hold" and waits for case in self.desk.cases("running")), "A case is stuck."

    @invariant()
    def the_page_and_the_letters_are_true(self):
        mails, refunds = self.shop.outbox(), self.refunds()
        for words in (mail.get_body().get_content() for mail in mails[self.letters_seen :]):
            for amount in re.findall(r"We have refunded (\d+)\.00", words):
                assert 100 * int(amount) in refunds, "A letter tells of a refund that was not made."
        self.letters_seen = len(mails)
        entries = [each.text_content() for each in parsed(self.page()).xpath("//section[p/span[.='Refunded']]")]
        shown = [100 * int(amount) for each in entries for amount in re.findall(r"(\d+)\.00 USD", each)]
        assert sorted(shown) == sorted(refunds), "The page's refunds are not those that were made."
