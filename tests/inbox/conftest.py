import html
import re

import pytest
from fastapi.testclient import TestClient

from evals.peers.browser import served
from membrane.inbox.app import create_app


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
def address(app):
    with served(app) as url:
        yield url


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
