"""A made-up shop in a folder, for tests and measurements."""

import csv
import email
import email.policy
import itertools
import json
import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage

import tomli_w

from evals.peers.stripe import KEY
from membrane import Desk
from membrane.home import STARTER
from membrane.judges.providers import VARIABLES

SHIPPED = datetime(2026, 3, 2, 12, tzinfo=UTC)
ADDRESS = "support@shop.example"
ARRIVED = SHIPPED + timedelta(days=5)
TOTAL = 5500  # Two mugs at 10.00, a pot at 30.00, and 5.00 for shipping.

SERVICES = (
    "MEMBRANE_",
    "OPENAI_",
    "STRIPE_",
    "SHOPIFY_",
    "WOOCOMMERCE_",
    "LANGSMITH_",
    "LANGCHAIN_",
    "LANGGRAPH_",
    *VARIABLES,
)


@dataclass
class Purchase:
    number: str
    email: str
    payment: str


class Shop:
    def __init__(self, folder, database=None):
        (folder / "pages").mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.environ = {"MEMBRANE_DATABASE_URL": database} if database else {}
        self.stripe = None
        self.later = timedelta()  # How far the desk's clock runs ahead.
        self.rows = []
        self._numbers = itertools.count(1001)
        self._ids = itertools.count(1)
        self.config = tomllib.loads((STARTER / "membrane.toml").read_text())
        # They are left out, not set, so that the first release can open this shop too.
        for table, key in [("mail", "acknowledge"), ("refund", "transit_days"), ("refund", "remedy_limits")]:
            self.config[table].pop(key, None)
        self.jobs = self.config["refund"].pop("jobs", {})
        self.configure(
            autonomy="auto",
            orders={"file": "orders.csv"},
            forms={"signed_in": True},
            mail={"trusted_receiver": "mx.shop.example"},
            refund={"daily_limit": {}, "customer_limit": {}},
        )

    def configure(self, /, **changes):
        for name, value in changes.items():
            self.config[name] = self.config.get(name, {}) | value if isinstance(value, dict) else value
        (self.folder / "membrane.new").write_text(tomli_w.dumps(self.config), encoding="utf-8")
        (self.folder / "membrane.new").replace(self.folder / "membrane.toml")

    def use_stripe(self, stripe):
        self.stripe = stripe
        self.environ["STRIPE_API_KEY"] = KEY
        self.configure(stripe={"api_base": stripe.url})

    def use_smtp(self, server):
        self.configure(smtp={"host": "127.0.0.1", "port": server.port})

    def sell(self, email=None, number=None, **columns):
        serial = next(self._numbers)
        payment = self.stripe.pay(TOTAL) if self.stripe else ""
        order = Purchase(number or f"#{serial}", email or f"c{serial}@example.com", payment)
        first = {"Email": order.email, "Financial Status": "paid", "Fulfilled at": SHIPPED.isoformat()}
        first |= {"Currency": "USD", "Subtotal": "50.00", "Shipping": "5.00", "Taxes": "0.00", "Total": "55.00"}
        first |= {"Payment Reference": order.payment, "Refunded Amount": "0.00"}
        for sku, quantity, price, rest in [("MUG", 2, "10.00", first | columns), ("POT", 1, "30.00", {})]:
            line = {"Lineitem sku": sku, "Lineitem name": sku.title(), "Lineitem quantity": quantity}
            self.rows.append({"Name": order.number, **line, "Lineitem price": price, **rest})
        self.export()
        return order

    def export(self, order=None, **columns):
        """Saves the export anew, with `order`'s columns changed."""
        if order:
            next(row for row in self.rows if row["Name"] == order.number).update(columns)
        with (self.folder / "orders.new").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, dict.fromkeys(name for row in self.rows for name in row))
            writer.writeheader()
            writer.writerows(self.rows)
        (self.folder / "orders.new").replace(self.folder / "orders.csv")

    def rewrite(self, column, old, new):
        """Saves the export anew, with every such cell changed."""
        for row in self.rows:
            if row.get(column) == old:
                row[column] = new
        self.export()

    def form(self, purchase, **fields):
        """By default for the whole order, under a clause that runs alone."""
        form = {"id": f"r-{next(self._ids)}", "email": purchase.email, "order": purchase.number}
        form |= {"reason": "damaged_in_transit", "text": "It arrived broken.", "received_at": ARRIVED.isoformat()}
        return {name: value for name, value in (form | fields).items() if value is not None}

    def mail(self, sender, text, *, subject="", id=None, answers=None, verified=True, to=ADDRESS, **headers):
        mail = EmailMessage()
        domain = sender.partition("@")[2]
        mail["Authentication-Results"] = f"mx.shop.example; dmarc={'pass' if verified else 'fail'} header.from={domain}"
        mail["From"], mail["To"], mail["Subject"], mail["Date"] = sender, to, subject, ARRIVED
        mail["Message-ID"] = f"<{id or f'm-{next(self._ids)}@example.com'}>"
        if answers:
            mail["In-Reply-To"] = f"<{answers.strip('<>')}>"
        for name, value in headers.items():
            mail[name.replace("_", "-")] = value
        mail.set_content(text)
        return mail.as_bytes()

    def outbox(self):
        paths = sorted((self.folder / "outbox").glob("*.eml"), key=lambda path: path.stat().st_mtime_ns)
        return [email.message_from_bytes(path.read_bytes(), policy=email.policy.default) for path in paths]

    def open(self, **options):
        return Desk.open(self.folder, environ=self.environ, clock=lambda: datetime.now(UTC) + self.later, **options)

    def process_environ(self):
        """For a child process: this shop's services, and none of the developer's."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(SERVICES)}
        return inherited | self.environ | {"MEMBRANE_HOME": str(self.folder)}

    def run(self, *args, stdout=subprocess.PIPE):
        """Runs `membrane …` in a process of its own."""
        command = [sys.executable, "-m", "membrane", *map(str, args)]
        return subprocess.run(command, env=self.process_environ(), stdout=stdout, stderr=subprocess.PIPE, text=True)

    def command(self, *args):
        """The lines that `membrane … --json` prints."""
        done = self.run(*args, "--json")
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]
