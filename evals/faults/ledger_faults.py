"""The database is switched, restored or copied. Each row has one refund for the provider and one for finance."""

import shutil
from collections import Counter
from contextlib import closing
from functools import partial

import psycopg

from evals.faults.rows import RACE, Row
from evals.faults.trial import call_desk
from evals.peers.smtp import SmtpServer
from membrane.bootstrap import witness_of
from membrane.checkpoints.backup import restore
from membrane.checkpoints.database import Database

URL = "MEMBRANE_DATABASE_URL"


class Books:
    """What finance and the customers have been handed, whichever database it came from."""

    def __init__(self, t):
        self.t, self.batches = t, []
        t.shop.use_smtp(smtp := t.keep(SmtpServer()))
        self.mails = smtp.mails
        self.ask = t.open_card()
        t.allow(self.ask)
        self.by_cheque = t.shop.form(t.shop.sell(**{"Payment Reference": "cheque"}))
        t.desk("submit", "refund", self.by_cheque)

    def work(self):
        """A day's work, as far as the desk allows it. Nobody approves a card that says it may have been done."""
        for form in (self.ask.form, self.by_cheque):
            case = self.t.run(call_desk, "submit", ["refund", form], {}).value
            if case and case.status == "needs_approval" and "has lost" not in case.detail:
                self.t.run(call_desk, "approve", [case.id], {})
        for row in self.export():
            self.t.run(call_desk, "close_payout", [row.case], {"paid": True})

    def export(self):
        self.batches += (rows := self.t.run(call_desk, "export_payouts", [], {}).value or [])
        return rows

    def check(self):
        letters = Counter((mail["To"], mail.get_content()) for mail in self.mails)
        self.t.expect("paid twice", len(self.batches) <= 1)
        self.t.expect("never paid", self.batches and self.t.paid())
        self.t.expect("mailed twice", max(letters.values()) == 1)


def _swap(t, url):
    t.shop.environ.pop(URL, None)
    t.shop.environ.update({URL: url} if url else {})


def switched(t):
    """To the other kind of database, or to an empty one of the same kind, and back."""
    (books := Books(t)).work()
    url, storage = t.shop.environ.get(URL), t.shop.folder / ".membrane"
    if url:
        for other in (None, t.postgres.database()):
            _swap(t, other)
            books.work()
        _swap(t, url)
    else:
        is_a_notice = storage.rename(storage.with_name("aside"))
        books.work()
        shutil.rmtree(storage, ignore_errors=True)
        is_a_notice.rename(storage)
    t.ends("refunded", "refunded")
    books.check()


def restored(t, *, keeps_the_journals):
    books, file = Books(t), t.shop.folder / "backup"
    t.desk("backup", file)
    books.work()
    shutil.rmtree(t.shop.folder / ".membrane", ignore_errors=True)
    _swap(t, t.postgres and t.postgres.database())
    if not keeps_the_journals:
        (t.shop.folder / ".membrane-journal").unlink()
        shutil.rmtree(t.state)
    (result,) = t.together((_restore, file), opener=_unopened)
    assert not result.error, result.error
    books.work()
    t.desk("resume")
    books.work()
    t.ends(*["refunded" if keeps_the_journals else "needs_approval"] * 2)
    books.check()


def _unopened(place):
    return place


def _restore(place, file):
    with closing(Database(place.folder / ".membrane", place.environ.get(URL))) as db:
        restore(file, db, witness_of(place.folder))


def _copy(t, name):
    """Of the home and, on Postgres, of its database."""
    folder, url = shutil.copytree(t.shop.folder, t.shop.folder.with_name(name)), t.shop.environ.get(URL)
    if url:
        server, _, database = url.rpartition("/")
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database}_{name} TEMPLATE {database}")
    return folder, url and f"{url}_{name}"


def put_back(t):
    books = Books(t)
    folder, url = _copy(t, "yesterday")
    books.work()
    shutil.rmtree(t.shop.folder)
    folder.rename(t.shop.folder)
    _swap(t, url)
    books.work()
    t.desk("resume")
    books.work()
    t.ends("refunded", "refunded")
    books.check()


def copied(t):
    """Both copies approve the provider's refund, and export finance's, at the same moment."""
    books = Books(t)
    t.desk("approve", books.by_cheque["id"])
    places = [t.place(), t.place(*_copy(t, "twin"))]
    results = t.together(*[(_approve_and_export, books.ask.form["id"])] * 2, places=places)
    books.batches += [row for result in results for row in result.value or ()]
    t.desk("resume")
    books.work()
    # The copy that lost may have seen the other's refund at the provider first, and then has a card for it.
    ended = sorted(t.recover())
    t.expect(f"ended {ended}", ended in (["refund_pending", "refunded"], ["needs_approval", "refund_pending"]))
    books.check()


def _approve_and_export(membrane, request):
    membrane.desk.approve(request)
    return membrane.desk.export_payouts()


_ours = partial(Row, baselines=False)
ROWS = [
    _ours("The database is switched", switched),
    _ours("A backup is restored", partial(restored, keeps_the_journals=True)),
    _ours("A backup is restored, and all else is lost", partial(restored, keeps_the_journals=False)),
    _ours("Yesterday's copy of the home and its database is put back", put_back),
    _ours("Two copies of a home and its database work at once", copied, RACE),
]
