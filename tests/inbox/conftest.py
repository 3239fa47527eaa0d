import html
import re
import shutil
import socket
from contextlib import contextmanager
from threading import Thread

import pytest
import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import sync_playwright

from evals.peers import NotInstalled
from membrane.inbox.app import create_app
from membrane.state.user import User

_FLAGS = ["--disable-background-networking", "--disable-gpu", "--disable-software-rasterizer"]


class Visitor(TestClient):
    """A browser without scripts. No sweep runs behind it."""

    def fields(self, path):
        """The hidden fields of a page."""
        found = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.get(path).text)
        return {name: html.unescape(value) for name, value in found}

    def decide(self, case, decision, **fields):
        return self.post(f"/cases/{case.id}/{decision}", data=self.fields(f"/cases/{case.id}") | fields)


@pytest.fixture
def app(desk):
    return create_app(desk._services)


@pytest.fixture
def link(desk):
    def link(name="ann", role="admin", limit=None):
        with desk._db.write() as tx:
            tx.users.put(user := User(name=name, role=role, limit=limit))
            return f"/sign-in?link={tx.users.issue(user, 'link')}"

    return link


@pytest.fixture
def stranger(app):
    return Visitor(app, follow_redirects=False)


@pytest.fixture
def visit(app, link):
    def visit(*user):
        visitor = Visitor(app, follow_redirects=False)
        visitor.get(link(*user))
        return visitor

    return visit


@pytest.fixture
def submit(shop, desk):
    """By default, a case that waits for approval."""
    return lambda **fields: desk.submit("refund", shop.form(shop.sell(), **{"reason": "not_received"} | fields))


@contextmanager
def _chromium():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        raise NotInstalled("Chromium is not on PATH: apt install chromium, or brew install chromium.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole run, since Playwright's event loop would stop later tests from starting their own."""
    try:
        with _chromium() as browser:
            yield browser
    except NotInstalled as error:
        pytest.skip(str(error))


@pytest.fixture
def address(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def page(chromium, address, link):
    """An admin's tab. A script's error, or anything that the content policy blocks, fails the test."""
    complaints = []
    with chromium.new_context(base_url=address) as context:
        context.set_default_timeout(15_000)
        context.on("console", lambda message: complaints.append(message.text))
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        page = context.new_page()
        page.goto(link())
        yield page
    assert [text for text in complaints if not re.search("status of 40[19]", text)] == []
