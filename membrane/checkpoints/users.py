"""Users, and the tokens that stand for them. Only hashes are kept."""

import secrets
from datetime import timedelta
from hashlib import sha256
from typing import Literal

from sqlalchemy import ColumnElement, delete, insert, or_, select, update

from membrane.checkpoints.home_values import has_cases
from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import tokens, users
from membrane.state.base import digest, storable
from membrane.state.user import User

Kind = Literal["session", "link", "api"]

LIFETIMES = {"session": timedelta(hours=12), "link": timedelta(minutes=15)}


class Users(Rows):
    def get(self, name: str) -> User | None:
        return next(iter(self._where(users.c.name == storable(name).lower())), None)

    def all(self) -> list[User]:
        return self._where(users.c.name.is_not(None))

    def put(self, user: User) -> None:
        self._lock(f"user:{user.name}")
        if not self._sql.execute(update(users).where(users.c.name == user.name).values(user.plain())).rowcount:
            self._sql.execute(insert(users), user.plain())

    def remove(self, user: User) -> None:
        self.revoke(user, "session", "link", "api")
        self._sql.execute(delete(users).where(users.c.name == user.name))

    def log_change(self, user: User) -> None:
        """So that a restore doesn't give back what they have lost. A home with no case has no journal yet."""
        if has_cases(self._sql):
            self._session.log(kind="user", name=digest(user.name))

    def password_hash(self, user: User) -> str | None:
        hashed: str | None = self._sql.scalar(select(users.c.password).where(users.c.name == user.name))
        return hashed

    def set_password_hash(self, user: User, hashed: str) -> None:
        self._sql.execute(update(users).where(users.c.name == user.name).values(password=hashed))
        self.revoke(user, "session", "link")

    def issue(self, user: User, kind: Kind) -> str:
        self._sql.execute(delete(tokens).where(tokens.c.expires_at < self._now))
        token = secrets.token_urlsafe(32)
        expires_at = self._now + LIFETIMES[kind] if kind in LIFETIMES else None
        self._sql.execute(
            insert(tokens), {"hash": _hash(token), "user": user.name, "kind": kind, "expires_at": expires_at}
        )
        return token

    def bearer(self, token: str, kind: Kind) -> User | None:
        alive = or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > self._now)
        owner = select(tokens.c.user).where(tokens.c.hash == _hash(token), tokens.c.kind == kind, alive)
        return next(iter(self._where(users.c.name.in_(owner))), None)

    def spend(self, token: str, kind: Kind) -> User | None:
        """Its bearer, for the one caller that ends it."""
        user = self.bearer(token, kind)
        return (
            user if user and self._sql.execute(delete(tokens).where(tokens.c.hash == _hash(token))).rowcount else None
        )

    def revoke(self, user: User, *kinds: Kind) -> None:
        self._sql.execute(delete(tokens).where(tokens.c.user == user.name, tokens.c.kind.in_(kinds)))

    def _where(self, test: ColumnElement[bool]) -> list[User]:
        query = select(*users.c["name", "role", "limit"]).where(test).order_by(users.c.name)
        return [User(**row) for row in self._sql.execute(query).mappings()]


def _hash(token: str) -> str:
    """A token is random, so a fast hash is enough."""
    return sha256(token.encode(errors="replace")).hexdigest()
