"""Two Aegra instances, one of them killed just as a refund is made. Payments are counted at Stripe's fake.

Each request is for a part of its order, and the fake ignores idempotency keys, so it would accept
a second payment. Only Membrane can prevent one.
"""

import argparse
import itertools
import random
import sys
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from langgraph_sdk import get_sync_client

from evals.cluster.proxy import RoundRobin
from evals.peers import NotInstalled
from evals.peers.aegra import Aegra, install
from evals.peers.postgres import Postgres
from evals.peers.redis import redis
from evals.peers.stripe import KEY, StrictStripe
from evals.shop import Shop
from membrane.bootstrap import Services
from membrane.state.user import User

MUG = 1000
VICTIMS_KEY = f"{KEY}_victim"  # Tells the two instances apart.
DESKS, THREADS = 2, 8
PATIENCE = 600  # Seconds for the sweeps. A payment that was cut off is not given up on at once.


class ForgetfulStripe(StrictStripe):
    """Kills `victim` at its first refund after `spared` others, once the money has moved and before it is told."""

    victim = None
    spared = 0
    killed = False

    def answer(self, method, target, headers, body):
        from_victim = headers["Authorization"] == f"Bearer {VICTIMS_KEY}"
        answer = super().answer(method, target, {**headers, "Authorization": f"Bearer {KEY}"}, body)
        if method == "POST":
            self.spared -= 1
            if from_victim and self.victim and self.spared < 0:
                self.victim.kill()
                self.killed = True
        return answer

    def call(self, method, path, params, key):
        return super().call(method, path, params, None)


def main():
    parser = argparse.ArgumentParser(prog="python -m evals.cluster", description=__doc__)
    parser.add_argument("--requests", type=int, default=500, help="a fifth of them are duplicates")
    count = parser.parse_args().requests
    if count < 20:
        parser.error("--requests must be at least 20")

    warnings.filterwarnings("ignore", "Request failed, attempting reconnect")  # The kill cuts connections.
    with ExitStack() as stack:
        start = stack.enter_context
        queue, postgres, stripe = start(redis()), start(Postgres(durable=True)), start(ForgetfulStripe())
        python = install(Path(__file__).with_name("requirements.txt"))
        shop = Shop(Path(start(TemporaryDirectory())), postgres.database())
        shop.use_stripe(stripe)
        orders = [shop.sell() for _ in range(count - count // 5)]
        tokens = add_users(shop)

        threads = postgres.database()
        instances = [
            start(Aegra(python, shop, database=threads, redis=queue, STRIPE_API_KEY=key)) for key in (VICTIMS_KEY, KEY)
        ]
        proxy = start(RoundRobin([instance.port for instance in instances]))
        shop.environ |= {"MEMBRANE_SERVER_URL": proxy.url, "MEMBRANE_SERVER_TOKEN": tokens["desk"]}
        desks = [start(shop.open()) for _ in range(DESKS)]

        checks = check_access(shop, desks[0], proxy.url, tokens)
        checks |= check_load(shop, desks, orders, count, victim=instances[0])
        checks["both instances were used"] = len(proxy.connections) == 2
    for claim, holds in checks.items():
        print(f"{'ok  ' if holds else 'FAIL'}  {claim}")
    return not all(checks.values())


def add_users(shop):
    users = [User(name="desk", role="reviewer"), User(name="site", role="intake"), User(name="vera", role="viewer")]
    with Services.open(shop.folder, environ=shop.environ) as services, services.db.write() as tx:
        for user in users:
            tx.users.put(user)
        return {user.name: tx.users.issue(user, "api") for user in users}


def check_access(shop, desk, url, tokens):
    """What the tests show on LangGraph's own server, where Aegra might differ."""
    headers = {name: {"Authorization": f"Bearer {token}"} for name, token in (tokens | {"nobody": "wrong"}).items()}
    order, later = shop.sell(), shop.sell()
    with get_sync_client(url=url, api_key=None, headers=headers["site"]) as site:
        thread = site.threads.create()["thread_id"]
        case = site.runs.wait(thread, "refund", input=shop.form(order, reason="not_received"))["case"]

    def status(path, name, **body):
        body = {"assistant_id": "refund", **body}
        return httpx.post(url + path, json=body, headers=headers.get(name), trust_env=False).status_code

    run, form = f"/threads/{thread}/runs/wait", shop.form(order)
    checks = {
        "no token and a wrong token are refused": {status(run, name, input=form) for name in (None, "nobody")} == {401},
        "a viewer can't run": status("/runs/wait", "vera", input=form) == 403,
        "intake can't answer a gate": status(run, "site", command={"resume": "approve"}) == 403,
        "intake can't edit state": status(f"/threads/{thread}/state", "site", values={"stage": "act"}) == 403,
        "the desk finishes a case that intake began": desk.approve(case).status == "refunded",
    }
    desk.pause()
    parked = desk.submit("refund", shop.form(later))
    desk.resume()
    checks["a paused desk parks a case"] = (parked.reason, desk.case(parked.id).status) == ("paused", "refunded")
    return checks


def check_load(shop, desks, orders, count, *, victim):
    stripe = shop.stripe
    forms = [shop.form(order, items=[{"sku": "MUG", "quantity": 1}]) for order in orders]
    chance = random.Random(0)
    # Half of the duplicates race their original, and the others come at any time.
    places = list(enumerate(forms))
    for number, (place, form) in enumerate(chance.sample(places, count - len(forms))):
        places.append((place if number % 2 else chance.uniform(0, len(forms)), form))
    sent = [form for _, form in sorted(places, key=lambda pair: pair[0])]

    stripe.victim, stripe.spared, began = victim, len(orders) // 2, time.monotonic()
    with ThreadPoolExecutor(THREADS) as pool:
        answers = list(pool.map(lambda desk, form: desk.submit("refund", form), itertools.cycle(desks), sent))
    handed_over, cases = time.monotonic(), {case.id for case in answers}

    def statuses():
        return Counter(str(case.status) for case in desks[0].cases() if case.id in cases)

    print(f"{count} requests made {len(cases)} cases in {handed_over - began:.0f} s: {dict(statuses())}", flush=True)
    desks[0].sweep()
    while statuses().keys() != {"refunded"} and time.monotonic() < handed_over + PATIENCE:
        time.sleep(5)
        desks[0].sweep()
    print(f"After {time.monotonic() - handed_over:.0f} s of sweeping: {dict(statuses())}")

    paid = [stripe.refunded(order.payment) for order in orders]
    print(f"At Stripe: {sum(map(len, paid))} refunds, and {sum(len(each) > 1 for each in paid)} orders paid twice.")
    return {
        "an instance was killed midway, between a refund and its answer": stripe.killed,
        "a duplicate is the same case": len(cases) == len(orders),
        "every case is settled": statuses() == {"refunded": len(orders)},
        "every order has one refund, of the right amount": all(each == [MUG] for each in paid),
    }


if __name__ == "__main__":
    try:
        sys.exit(main())
    except NotInstalled as error:
        sys.exit(str(error))
