from contextlib import ExitStack
from itertools import count

import pytest

from evals.office import Accounts, equip
from membrane.state.user import User


class Office:
    """A shop whose desk is opened on first use, and anew after a change of its configuration."""

    def __init__(self, shop, api, model):
        self.shop, self.api, self.model = shop, api, model
        self.open, self._desk, self._ids = ExitStack(), None, count()

    @property
    def desk(self):
        self._desk = self._desk or self.open.enter_context(self.shop.open(model=self.model))
        return self._desk

    def configure(self, **tasks):
        self.shop.configure(tasks=tasks)
        self._desk = None

    def endpoint(self, name, path, **fields):
        self.configure(endpoints=self.shop.config["tasks"]["endpoints"] | {name: {"url": self.api.url + path} | fields})

    def database(self, **rules):
        self.configure(database=self.shop.config["tasks"]["database"] | rules)

    def workflow(self, name, text):
        (self.shop.folder / "workflows").mkdir(exist_ok=True)
        (self.shop.folder / "workflows" / f"{name}.toml").write_text(text, encoding="utf-8")
        self._desk = None

    def hire(self, name, role):
        with self.desk._db.write() as tx:
            tx.users.put(User(name=name, role=role))

    def ask(self, text, reply, user=None):
        """The model says the same if it is asked again."""
        self.model.replies[:] = reply, reply
        case = self.desk.submit("tasks", {"id": next(self._ids), "text": text}, user=user)
        assert len(self.model.replies) < 2
        self.model.replies.clear()
        return case

    def run(self, skill, asker=None, /, **values):
        return self.desk.submit("tasks", {"id": next(self._ids), "skill": skill, "values": values}, user=asker)


@pytest.fixture
def api():
    with Accounts() as server:
        yield server


def _office(shop, api, smtp, model, database=None):
    shop.use_smtp(smtp)
    equip(shop, api, database)
    office = Office(shop, api, model)
    with office.open:
        yield office


@pytest.fixture
def office(small_shop, api, smtp, model):
    yield from _office(small_shop, api, smtp, model)


@pytest.fixture
def any_office(shop, api, smtp, model, request):
    """On SQLite and on Postgres, both for Membrane's own tables and for the shop's users."""
    postgres = request.getfixturevalue("postgres") if shop.environ else None
    database = postgres and postgres.database()
    yield from _office(shop, api, smtp, model, database)
    if database:
        postgres.drop(database)
