"""One trial: a fresh shop, steps that each run in a process of their own, and the audit."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from evals.faults.boundaries import watching
from evals.faults.contenders import Membrane
from evals.peers.shopify import FakeShopify
from evals.shop import Purchase

AMOUNT = 2000  # Both mugs. It fits twice into what was paid, so that no provider stops a repeat for us.
_A_WHILE = timedelta(minutes=2)

# Forked from a server that has done the imports, so that a process starts in milliseconds.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["evals.faults.warm"])
# Starting a process polls all the others, and of two threads that read one exit status the second gets 255.
_reaping = threading.Lock()


@dataclass
class Place:
    folder: Path
    environ: dict
    later: timedelta
    provider: str
    state: Path  # In place of the user's own folder for state.


@dataclass
class Ask:
    form: dict
    payment: str
    amount: int


@dataclass
class Result:
    value: object = None
    error: str | None = None
    killed: bool = False
    boundaries: list = field(default_factory=list)


def _child(contender, place, step, args, barrier, kill_at, pipe):
    logging.disable()
    os.environ["XDG_STATE_HOME"] = str(place.state)
    result = Result()

    def visit(boundary):
        result.boundaries.append(boundary)
        if boundary == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        opened = contender(place)
        barrier.wait(120)
        with watching(visit):
            result.value = step(opened, *args)
    except Exception as error:
        result.error = f"{type(error).__name__}: {error}"
    pipe.send(result)
    os._exit(0)


def call(contender, method, *args):
    return getattr(contender, method)(*args)


def call_desk(membrane, method, args, options):
    result = getattr(membrane.desk, method)(*args, **options)
    return list(result) if method == "cases" else result


class Trial:
    def __init__(self, contender, shop, provider, postgres=None):
        self.contender, self.shop, self.provider, self.postgres = contender, shop, provider, postgres
        self.state = shop.folder.with_name("state")
        self.keep = None  # Keeps a peer running until the trial ends.
        self.threads = []
        self.payments = []
        self.approved = Counter()  # Each payment and amount that a person or the standing rule allowed.
        self.by_hand = Counter()
        self.flaws = set()
        self._at_rest = None
        if hasattr(provider, "serve"):  # It has the orders too.
            provider.serve(shop)
        else:
            shop.use_stripe(provider)
        shop.configure(autonomy="review")

    def sell(self):
        order = self.shop.sell()
        if isinstance(self.provider, FakeShopify):
            order = Purchase(order.number, order.email, self.provider.sell(order.number, order.email))
        self.payments.append(order.payment)
        return order

    def ask(self, order, **fields):
        return Ask(self.shop.form(order, **{"items": [{"sku": "MUG", "quantity": 2}]} | fields), order.payment, AMOUNT)

    def open_card(self, ask=None):
        """Takes a request as far as its gate, on the next thread: "1", "2" and so on."""
        ask = ask or self.ask(self.sell())
        self.threads.append(str(len(self.threads) + 1))
        self.must(call, "start", self.threads[-1], ask)
        return ask

    def allow(self, ask):
        self.approved[ask.payment, ask.amount] += 1

    def refund_by_hand(self, ask):
        self.provider.refund_by_hand(ask.payment, ask.amount)
        self.by_hand[ask.payment, ask.amount] += 1

    def place(self, folder=None, url=None):
        environ = self.shop.environ | ({"MEMBRANE_DATABASE_URL": url} if url else {})
        return Place(folder or self.shop.folder, environ, self.shop.later, self.provider.url, self.state)

    def together(self, *steps, kill_at=None, places=None, opener=None):
        """Runs each `(step, *args)` in its own process. They open the shop, and then all start at once."""
        opener, places = opener or self.contender, places or [self.place()] * len(steps)
        barrier = processes.Barrier(len(steps))
        self._at_rest = None
        self._running = running = []
        for (step, *args), place in zip(steps, places, strict=True):
            ours, theirs = processes.Pipe(duplex=False)
            child = processes.Process(target=_child, args=(opener, place, step, args, barrier, kill_at, theirs))
            with _reaping:
                child.start()
            theirs.close()
            running.append((child, ours))
        return [_result(*each) for each in running]

    def kill(self):
        for child, _ in self._running:
            child.kill()

    def run(self, step, *args, kill_at=None):
        return self.together((step, *args), kill_at=kill_at)[0]

    def must(self, step, *args):
        """A step that sets the trial up, and so may not fail."""
        result = self.run(step, *args)
        assert not result.error, result.error
        return result.value

    def desk(self, method, *args, **options):
        return self.must(call_desk, method, args, options)

    def recover(self):
        """Two minutes later, and at most three times: `sweep`, or for a baseline a resume of what is unfinished."""
        self._at_rest = self.must(_recover, self.threads)
        self.shop.later += 3 * _A_WHILE
        return self._at_rest

    def expect(self, flaw, holds):
        if not holds:
            self.flaws.add(flaw)

    def ends(self, *statuses):
        """Doing nothing is safe too, so Membrane is also held to how each case must end."""
        if self.contender is Membrane:
            found = sorted(self.recover())
            self.expect(f"ended {' and '.join(found)}", found == sorted(statuses))

    def paid(self):
        shown = Counter((payment, amount) for payment in self.payments for amount in self.provider.refunded(payment))
        return shown - self.by_hand

    def audit(self):
        outcomes = Counter(self._at_rest or self.recover())
        paid = self.paid()
        for refund in paid - self.approved:
            self.flaws.add("paid twice" if self.approved[refund] or self.by_hand[refund] else "unapproved")
        if self.payments:  # Two threads may both report the one payment that was due.
            claimed = min(outcomes["refunded"], self.approved.total() or 1)
            self.expect('false "refunded"', claimed <= paid.total())
        self.expect("stuck", not outcomes["running"])
        return self.flaws


def _recover(contender, threads):
    for _ in range(3):
        contender.place.later += _A_WHILE
        contender.recover(threads)
        outcomes = contender.outcomes(threads)
        if "running" not in outcomes:
            break
    return outcomes


def _result(child, pipe):
    result = Result(killed=True)
    with pipe, suppress(EOFError):
        hung = not pipe.poll(300)
        if hung:
            child.kill()
        result = pipe.recv()
    with _reaping:
        child.join()
    assert not hung, "A step hung."
    assert not result.killed or child.exitcode == -signal.SIGKILL, f"A step exited with {child.exitcode}."
    return result
