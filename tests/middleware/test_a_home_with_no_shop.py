"""What a company that has only an agent sees of Membrane."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from evals.shop import Shop
from membrane import ConfigError, Desk
from membrane.inbox.app import create_app
from membrane.state.user import User
from tests.inbox.conftest import Visitor
from tests.middleware.office import Office


@pytest.fixture
def office(tmp_path):
    home = Shop(tmp_path / "home")
    (home.folder / "membrane.toml").write_text("")
    yield (office := Office(home))
    for guard in office.guards:
        guard.close()


def test_its_lists_name_the_tool_and_show_nothing_of_a_shop(office):
    office.deploy(), office.ask(user="山田")
    listed = office.shop.run("inbox", "list").stdout
    assert ("Tool" in listed, "reset" in listed, "Order" in listed) == (True, True, False)
    with Desk.open(office.shop.folder, environ={}) as desk:
        with desk._db.write() as tx:
            tx.users.put(ann := User(name="ann", role="reviewer"))
            link = f"/sign-in?link={tx.users.issue(ann, 'link')}"
        (browser := Visitor(create_app(desk._services))).get(link)
        pages = [browser.get(path).text for path in ("/", "/dashboard", f"/cases/{desk.inbox()[0].id}")]
    assert not [word for word in ("Payouts", "refund", "order") for page in pages if word in page]
    assert "<ins>山田</ins>" in pages[2]


def test_a_shops_sections_still_need_its_name(office):
    (office.shop.folder / "membrane.toml").write_text('[orders]\nfile = "orders.csv"')
    with pytest.raises(ConfigError, match=r"\[shop\] is missing"):
        Desk.open(office.shop.folder, environ={})


@pytest.fixture
def webhook():
    posts, statuses = [], []

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
            self.send_response(status := statuses.pop(0) if statuses else 200)
            posts.extend([text] if status == 200 else [])
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", posts, statuses
        server.shutdown()


def test_a_new_card_is_announced_once_with_its_link(office, webhook):
    url, posts, statuses = webhook
    office.shop.environ["MEMBRANE_ALERT_WEBHOOK"] = url
    settings = '[alerts]\nwebhook = true\nannounce = true\n[inbox]\nurl = "https://desk.example"'
    (office.shop.folder / "membrane.toml").write_text(settings)
    office.deploy(), office.ask(user="secret"), office.send(None)
    statuses.append(503)
    office.ask(thread="2", id="missed")
    assert len(posts) == 1
    with Desk.open(office.shop.folder, environ=office.shop.environ) as desk:
        desk.sweep(), desk.sweep()
        links = [f"https://desk.example/cases/{case.id}" for case in desk.inbox()]
    assert [post.split()[-1] for post in posts] == links and "reset" in posts[0] and "secret" not in posts[0]
