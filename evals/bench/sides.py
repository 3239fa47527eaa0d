"""Each contender in a shop of its own, alike in all but who does the work.

The sides get the same orders and the same requests in the same sequence, one Stripe, one model server, an outbox each,
and a database each in one Postgres cluster that has `fsync` on. Both save a checkpoint at every step, with
`durability="sync"`, unless their name says "at exit". When a side closes, each request must have led to one refund of
the right amount and to one reply that names it, or the measure fails.
"""

import re
import tempfile
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from evals.bench.contenders import AGENT, LEAN, MEMBRANE, REFUND_AGENT, SETTINGS, contender
from evals.bench.peers import Peers
from evals.bench.samples import SAMPLES, Sample
from evals.peers.postgres import Postgres
from evals.shop import Purchase, Shop

# psycopg prepares a statement on its fifth use, and every import and cache must have been paid for.
WARM_UP = 8


@dataclass(frozen=True)
class Ask:
    purchase: Purchase
    sample: Sample
    request: bytes | dict


class BenchShop(Shop):
    def __init__(self, folder, database, peers):
        super().__init__(folder, database)
        self._peers = peers
        self._samples = cycle(SAMPLES)
        self.use_stripe(_Till(peers))
        self.environ |= {"MEMBRANE_MODEL": "scripted", "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": peers.model_url}

    def export(self):
        """Not after each sale, which would take quadratic time. `asks` saves it."""

    def asks(self, mails, forms=0):
        asks = [self._ask(sample, n >= mails) for n, sample in enumerate(islice(self._samples, mails + forms))]
        super().export()
        return asks

    def verify(self, asks):
        replies = defaultdict(list)
        for mail in self.outbox():
            replies[mail["To"]].append(mail.get_content())
        refunds = self._peers.call("refunded", [ask.purchase.payment for ask in asks])
        for ask, paid in zip(asks, refunds, strict=True):
            told = replies[ask.purchase.email]
            if paid != [ask.sample.cents] or [ask.sample.amount in text for text in told] != [True]:
                raise AssertionError(f"In {self.folder.name}, {ask.sample} led to refunds {paid} and replies {told}.")

    def _ask(self, sample, as_form):
        purchase = self.sell()
        subject, text = (re.sub(r"\d{3,}", purchase.number[1:], part) for part in (sample.subject, sample.text))
        if as_form:
            return Ask(purchase, sample, self.form(purchase, text=text, reason=sample.clause, items=sample.items))
        return Ask(purchase, sample, self.mail(purchase.email, text, subject=subject))


class _Till:
    """What a `Shop` needs of a Stripe that is in another process."""

    def __init__(self, peers):
        self.url, self.pay = peers.stripe_url, partial(peers.call, "pay")


class Side:
    def __init__(self, name, shop, desk, db, submit, asks):
        self.name, self.shop, self.desk, self.db = name, shop, desk, db
        self.taken = []
        self._asks = iter(asks)
        self._submit = submit

    def take(self, count):
        """The next requests, each of which must then be submitted."""
        asks = [next(self._asks) for _ in range(count)]
        self.taken += asks
        return asks

    def submit(self, ask):
        return self._submit(ask.request)

    def run(self, count=1):
        for ask in self.take(count):
            self.submit(ask)


@dataclass(frozen=True)
class Bench:
    postgres: Postgres
    peers: Peers
    scale: float = 1

    @classmethod
    @contextmanager
    def open(cls, scale=1):
        with Postgres(durable=True) as postgres, Peers() as peers:
            yield cls(postgres, peers, scale)

    def scaled(self, size, least=2):
        return max(least, round(size * self.scale))

    @contextmanager
    def shop(self, name, *, sqlite=False):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            url = None if sqlite else self.postgres.database()
            if url:
                stack.callback(self.postgres.drop, url)
            shop = BenchShop(folder / name, url, self.peers)
            shop.configure(**SETTINGS.get(name, {}))
            yield shop

    @contextmanager
    def side(self, name, mails, forms=0, *, sqlite=False):
        """Warmed up, with that many mails to come, and then that many forms."""
        with self.shop(name, sqlite=sqlite) as shop, shop.open() as desk:
            services = desk._services  # The benchmark's one way into Membrane's internals.
            asks = shop.asks(WARM_UP + mails, forms)
            with contender(name, desk, services) as submit:
                side = Side(name, shop, desk, services.db, submit, asks)
                side.run(WARM_UP)
                yield side
            shop.verify(side.taken)

    @contextmanager
    def sides(self, mails, forms=0, names=(MEMBRANE, AGENT, REFUND_AGENT, LEAN)):
        with ExitStack() as stack:
            yield [stack.enter_context(self.side(name, mails, forms)) for name in names]


def in_turns(sides, rounds, measure):
    """Each side's measurements. They take turns, and at going first too, so that a busy moment hits them all."""
    taken = [[] for _ in sides]
    for round_ in range(rounds):
        for place in range(len(sides)):
            turn = (round_ + place) % len(sides)
            taken[turn].append(measure(sides[turn]))
    return taken
