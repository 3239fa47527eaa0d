import pytest

from evals.peers.customer import Customer, links_in, parsed
from evals.peers.models import an_ask, reading
from membrane.inbox.app import create_app
from tests.inbox.conftest import Visitor
from tests.portal.conftest import open_portal


class Dealings:
    """One customer's dealings with the shop about one order: two mugs at 10.00, and a pot at 30.00."""

    def __init__(self, shop, desk, model):
        self.shop, self.desk, self.model = shop, desk, model
        self.order, self.browser = shop.sell(), Customer(desk)

    def ask(self, reason="damaged_in_transit", items="MUG=1", **fields):
        """By a form, which a reviewer approves."""
        items = [dict(zip(("sku", "quantity"), item.split("="), strict=True)) for item in items.split()]
        case = self.desk.submit("refund", self.shop.form(self.order, reason=reason, items=items, text="", **fields))
        return self.desk.approve(case.id) if case.status == "needs_approval" else case

    def write(self, text, *asks, **headers):
        """The model reads those `asks` in it."""
        if asks:
            self.model.replies.append(reading(*asks))
        return self.desk.submit("refund", self.shop.mail(headers.pop("sender", self.order.email), text, **headers))

    def page(self):
        if not (links := [link for mail in self.shop.outbox() for link in links_in(mail)]):
            self.browser.post("/returns", data={"order": self.order.number, "email": self.order.email})
            links = links_in(self.shop.outbox()[-1])
        return self.browser.get(links[-1])

    def choose(self, reason="damaged_in_transit", page=None, is_all="yes", **units):
        typed = {"is_all": is_all} | {f"units:{sku}": str(count) for sku, count in units.items()}
        return self.browser.press(page or self.page(), "Continue", reason=reason, **typed)

    def confirm(self, page):
        return self.browser.press(page, "Confirm")

    def change(self, entry, remedy="store_credit", reason="changed_mind", **units):
        """`entry` counts among the page's links to change a request."""
        page = self.browser.get(parsed(self.page()).xpath("//a[text()='Change this request']/@href")[entry])
        typed = {f"units:{sku}": str(count) for sku, count in units.items()} | {f"remedy:{reason}": remedy}
        before = {case.id for case in self.desk.cases()}
        self.confirm(self.browser.press(page, "Continue", reason=reason, **typed))
        (case,) = (case for case in self.desk.cases() if case.id not in before)
        return self.desk.approve(case.id) if case.status == "needs_approval" else case

    def status(self, case):
        return self.desk.case(case.id).status

    def listed(self):
        return [row.action.money.minor for row in self.desk.payouts()]

    def exported(self):
        return [row.action.money.minor for row in self.desk.export_payouts()]

    @property
    def last_mail(self):
        return " ".join(self.shop.outbox()[-1].get_body().get_content().split())


def about(request, bearing, kind="other", *items, **changes):
    """An ask about the open request of that number."""
    return an_ask(kind, *items, request=request, bearing=bearing, **{"tracking": ""} | changes)


@pytest.fixture
def desk(shop, model):
    open_portal(shop)
    with shop.open(model=model) as opened:
        yield opened


@pytest.fixture
def through_stripe(shop, stripe):
    shop.use_stripe(stripe)
    return stripe


@pytest.fixture
def ada(shop, desk, model):
    return Dealings(shop, desk, model)


@pytest.fixture
def keyless(shop):
    """The same, at a desk with no model."""
    open_portal(shop)
    with shop.open() as opened:
        yield Dealings(shop, opened, None)


@pytest.fixture
def staff(desk, link):
    def staff(*user):
        visitor = Visitor(create_app(desk._services), follow_redirects=False)
        visitor.get(link(*user))
        return visitor

    return staff
