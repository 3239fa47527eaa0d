"""Who may use the inbox and the server."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from pydantic import ValidationError

from membrane.bootstrap import Services
from membrane.checkpoints.database import Transaction
from membrane.cli.options import AsJson, HomeOption, hand_down_home
from membrane.cli.output import say, table, warn
from membrane.errors import ConfigError
from membrane.state.base import Json, explain, storable
from membrane.state.user import User, UserRole

app = typer.Typer(help="Manage who may sign in.", callback=hand_down_home, no_args_is_help=True)

Limits = Annotated[
    list[str] | None,
    typer.Option("--limit", metavar="USD=200", help="The most for one approval, once for each currency. Or: none."),
]

_SHORTEST = 10


@app.command()
def add(name: str, role: UserRole = "reviewer", limits: Limits = None, home: HomeOption = None) -> None:
    """Add a user. The password is asked for, or read from standard input; an intake user has none."""
    user = _user({"name": name, "role": role}, limits)
    with Services.open(home) as services:
        hashed = None if role == "intake" else _new_password()
        with services.db.write() as tx:
            if tx.users.get(name):
                raise ConfigError(f"{user.name} exists already. Change them with `membrane users set`.")
            tx.users.put(user)
            if hashed:
                tx.users.set_password_hash(user, hashed)
    say(f"Added {user.name} as {role}.")


@app.command("set")
def set_(name: str, role: UserRole | None = None, limits: Limits = None, home: HomeOption = None) -> None:
    """Change a user's role or limit. It applies at once, also to approvals that are not yet paid.

    A currency that you don't name keeps its limit.
    """
    if not (role or limits):
        raise ConfigError("Say what to change, with --role or --limit.")
    with _known(home, name) as (tx, user):
        tx.users.put(user := _user(user.plain() | {"role": role or user.role}, limits))
        tx.users.log_change(user)
    say(f"Changed {user.name}. Role: {user.role}. Limit: {_limit(user)}.")


@app.command()
def password(name: str, home: HomeOption = None) -> None:
    """Set a user's password, and sign them out."""
    hashed = _new_password()
    with _known(home, name) as (tx, user):
        tx.users.set_password_hash(user, hashed)
        tx.users.log_change(user)
    say(f"Changed {user.name}'s password.")


@app.command()
def link(name: str, home: HomeOption = None) -> None:
    """Print a link that signs a user in once, within 15 minutes."""
    with Services.open(home) as services:
        address = (services.settings.inbox.url or "http://127.0.0.1:8400").rstrip("/")
    with _known(home, name) as (tx, user):
        if user.role == "intake":
            raise ConfigError(f"An intake user can't sign in. Give it a token: membrane users token {user.name}")
        token = tx.users.issue(user, "link")
    print(f"{address}/sign-in?link={token}")


@app.command()
def token(name: str, home: HomeOption = None) -> None:
    """Print a new API token for a user, and end their old one."""
    with _known(home, name) as (tx, user):
        tx.users.revoke(user, "api")
        tx.users.log_change(user)
        issued = tx.users.issue(user, "api")
    print(issued)
    warn("Keep it now: only its hash is stored.")


@app.command()
def remove(name: str, home: HomeOption = None) -> None:
    """Remove a user, with their sessions and tokens."""
    with _known(home, name) as (tx, user):
        tx.users.remove(user)
        tx.users.log_change(user)
    say(f"Removed {user.name}.")


@app.command("list")
def list_(as_json: AsJson = False, home: HomeOption = None) -> None:
    """List the users."""
    with Services.open(home) as services, services.db.read() as tx:
        users = tx.users.all()
    if as_json:
        sys.stdout.writelines(f"{user.model_dump_json()}\n" for user in users)
    elif users:
        rows = [(u.name, u.role, _limit(u)) for u in users]
        table(("Name", "Role", "Limit"), rows)
    else:
        say("No users. Add one with `membrane users add NAME`.")


@contextmanager
def _known(home: HomeOption, name: str) -> Iterator[tuple[Transaction, User]]:
    with Services.open(home) as services, services.db.write() as tx:
        user = tx.users.get(name)
        if user is None:
            raise ConfigError(f"There is no user {name!r}. `membrane users list` shows them.")
        yield tx, user


def _limit(user: User) -> str:
    return ", ".join(f"{most} {currency}" for currency, most in (user.limit or {}).items()) or "none"


def _user(fields: Json, limits: list[str] | None) -> User:
    if limits == ["none"]:
        fields["limit"] = None
    elif limits:
        if any("=" not in limit for limit in limits):
            raise ConfigError("A limit needs its currency, like --limit USD=200.")
        given = {currency.strip().upper(): most for currency, most in (limit.split("=", 1) for limit in limits)}
        fields["limit"] = (fields.get("limit") or {}) | given
    try:
        return User(**fields)
    except ValidationError as error:
        raise ConfigError(explain(error, User)) from None


def _new_password() -> str:
    from pwdlib import PasswordHash

    if sys.stdin.isatty():
        typed: str = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        typed = sys.stdin.readline().rstrip("\r\n")
    if not _SHORTEST <= len(typed) <= 1000:
        raise ConfigError(f"A password needs {_SHORTEST} to 1,000 characters. Type it, or pipe it in.")
    if storable(typed) != typed:
        raise ConfigError("A password must be UTF-8 text.")
    return PasswordHash.recommended().hash(typed)
