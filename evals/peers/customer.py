"""A customer on the returns page, in a browser without scripts."""

import re

import lxml.html
from fastapi.testclient import TestClient

from membrane.portal.app import create_portal


def links_in(mail):
    return re.findall(r"https?://\S+/returns/o/\S+", mail.get_body().get_content())


class Customer(TestClient):
    def __init__(self, desk, address="192.0.2.1"):
        super().__init__(create_portal(desk._services), client=(address, 1))

    def press(self, page, button, files=None, **typed):
        """Submits the form that has this button, as it stands but for what is `typed`."""
        (found,) = [b for b in parsed(page).iter("button") if b.text_content().strip() == button]
        form = next(found.iterancestors("form"))
        data = dict(form.form_values()) | ({found.get("name"): found.get("value")} if found.get("name") else {})
        return self.post(found.get("formaction") or form.action, data=data | typed, files=files)


def parsed(page):
    return lxml.html.fromstring(page.text)


def text_of(page):
    return " ".join(parsed(page).find(".//main").text_content().split())
