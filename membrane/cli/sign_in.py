"""`membrane sign-in`: a person consents in their browser, which then brings the answer back to this machine."""

import os
import time
import webbrowser
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Annotated

import typer

from membrane.bootstrap import Services
from membrane.cli.options import HomeOption
from membrane.cli.output import say
from membrane.errors import ConfigError
from membrane.home import Home

_PATIENCE = 600


def sign_in(
    paste: Annotated[bool, typer.Option("--paste", help="If your browser runs on another machine.")] = False,
    home: HomeOption = None,
) -> None:
    """Let Membrane use a mailbox at Microsoft or Google. It is needed once, and again if the consent lapses."""
    consent_to(Home.open(home, os.environ), paste=paste)
    say("You are signed in. `membrane doctor` tries the mailbox.")


def consent_to(home: Home, *, paste: bool) -> None:
    settings = home.settings
    user = next((each.username for each in (settings.imap, settings.smtp) if each and each.username), None)
    if not (settings.oauth and user):
        raise ConfigError("First add [oauth] to membrane.toml, and [imap] or [smtp] with a username.")
    with Services.dry(home, os.environ) as services, closing(_Landing()) as landing:
        services.connectors.consent().sign_in(user, landing.url, _pasted if paste else landing.visit)


def _pasted(url: str) -> str:
    say("Open this address, and sign in with an account that may use the mailbox:\n")
    print(url, flush=True)
    say("\nYour browser then fails to open a page on localhost. That is as it should be.")
    while "state=" not in (pasted := str(typer.prompt("Paste that page's address")).strip()):
        say("That is not the whole address. It starts with http://localhost.")
    return pasted


class _Landing(HTTPServer):
    timeout = 1

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Page)
        self.url = f"http://localhost:{self.server_port}"
        self.answer = ""

    def visit(self, url: str) -> str:
        say("Sign in with an account that may use the mailbox. If no browser opens, open this address:\n")
        print(url, flush=True)
        say("\nIf your browser is on another machine, press Ctrl-C and run `membrane sign-in --paste`.")
        webbrowser.open(url)
        ends = time.monotonic() + _PATIENCE
        while not self.answer:
            if time.monotonic() > ends:
                raise ConfigError("Nobody signed in within ten minutes.")
            self.handle_request()
        return self.answer

    def close(self) -> None:
        self.server_close()


class _Page(BaseHTTPRequestHandler):
    server: _Landing
    timeout = 5  # A browser may connect ahead of time, and then ask for nothing.

    def do_GET(self) -> None:
        if "state=" in self.path:
            self.server.answer = self.path
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"You can close this page. The terminal says whether it has worked.")

    def log_message(self, format: str, *args: object) -> None:
        """The address has the code."""
