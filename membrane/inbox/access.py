"""Who is there: sign-in, sessions, and the token that every form must carry."""

import hmac
import re
import time
from collections import deque
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from threading import Lock
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pwdlib import PasswordHash

from membrane.checkpoints.users import LIFETIMES
from membrane.inbox.forms import Posted, posted
from membrane.inbox.pages import page
from membrane.inbox.terms import Fields
from membrane.state.base import storable
from membrane.state.user import User, UserRole
from membrane.web import Parts

router = APIRouter()

PASSWORDS = PasswordHash.recommended()

_COOKIE = "membrane_session"
_LOCAL = re.compile(r"/(?!/)[\w/-]*(?:\?[\w%+=&.*~:-]*)?", re.ASCII)
_WINDOW = 15 * 60
_TRIES = {"name": 5, "address": 30}


class SignInFirst(HTTPException):
    pass


class Interrupted(HTTPException):
    """A card was posted with no session, or from an earlier one. What was typed is handed back, and nothing is done."""

    def __init__(self, status: int, card: str, form: Fields) -> None:
        super().__init__(status)
        self.card, self.form = card, form


class Attempts:
    """Failed sign-ins of the last quarter of an hour, in this process."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, dict[str, str]]] = deque(maxlen=10_000)
        self._lock = Lock()

    def allow(self, **who: str) -> bool:
        """Counts it as failed at once, so that many at a time can't slip through."""
        with self._lock:
            while self._recent and self._recent[0][0] < time.monotonic() - _WINDOW:
                self._recent.popleft()
            if any(sum(was[key] == who[key] for _, was in self._recent) >= most for key, most in _TRIES.items()):
                return False
            self._recent.append((time.monotonic(), who))
            return True

    def succeeded(self, **who: str) -> None:
        with self._lock:
            self._recent = deque((entry for entry in self._recent if entry[1] != who), self._recent.maxlen)


async def signed_in(request: Request, services: Parts) -> User:
    session = request.cookies.get(_COOKIE, "")

    def look_up() -> User | None:
        with services.db.read() as tx:
            return tx.users.bearer(session, "session")

    user = await run_in_threadpool(look_up)
    form = await posted(request) if request.method == "POST" else {}
    card = request.path_params.get("name", "") if "was" in form else ""
    if user is None or user.role == "intake":
        here = request.url.path + f"?{request.url.query}" * bool(request.url.query)
        back = urlencode({"next": here}) if request.method == "GET" else ""
        raise Interrupted(401, card, form) if card else SignInFirst(303, f"/sign-in?{back}")
    request.state.user, request.state.csrf = user, _csrf(session)
    if request.method == "POST" and not hmac.compare_digest(form.get("csrf", "").encode(), _csrf(session).encode()):
        stale = HTTPException(403, "This form is from an earlier sign-in. Reload the page, and try again.")
        raise Interrupted(403, card, form) if card else stale
    return user


def resume(request: Request, status: int, card: str, form: Fields, problem: str | None = None) -> Response:
    """A page that takes the form to its card's preview, by way of the sign-in if there is no user."""
    typed = {name: text for name, text in form.items() if name not in ("csrf", "card", "name", "password")}
    return page(request, "resume.html", status, card=card, typed=typed, problem=problem)


def _csrf(session: str) -> str:
    return sha256(f"csrf:{session}".encode()).hexdigest()


SignedIn = Annotated[User, Depends(signed_in)]


def _reviewer(user: SignedIn) -> User:
    if not user.may_decide:
        raise HTTPException(403, f"The role {user.role} can't decide. Ask for the reviewer role.")
    return user


def _admin(user: SignedIn) -> User:
    if user.role != "admin":
        raise HTTPException(403, "Only an admin can do this.")
    return user


def _working_as(role: UserRole) -> Callable[[User], User]:
    def allowed(user: SignedIn) -> User:
        if not user.may_work_as(role):
            raise HTTPException(403, f"This needs the role {role}, or a reviewer's.")
        return user

    return allowed


Warehouse = Annotated[User, Depends(_working_as("warehouse"))]
Finance = Annotated[User, Depends(_working_as("finance"))]
Reviewer = Annotated[User, Depends(_reviewer)]
Admin = Annotated[User, Depends(_admin)]


@router.get("/sign-in")
def sign_in_page(request: Request, services: Parts, next: str = "/", link: str = "") -> Response:
    if not link:
        return page(request, "sign_in.html", next=next)
    with services.db.write() as tx:
        user = tx.users.spend(link, "link")
    if user is None:
        return page(request, "sign_in.html", 401, next=next, problem="That link has been used, or has expired.")
    return _begin_session(request, services, user, next)


async def _password(request: Request, form: Posted) -> str:
    """As it was typed, with any space around it."""
    return str(storable(str((await request.form()).get("password", ""))[:1000]))


@router.post("/sign-in")
def sign_in(request: Request, services: Parts, form: Posted, password: Annotated[str, Depends(_password)]) -> Response:
    """With a `card`, the rest of the form is what had been typed there."""
    card, next = form.get("card"), form.get("next", "/")

    def refused(status: int, problem: str) -> Response:
        if card:
            return resume(request, status, card, form, problem)
        return page(request, "sign_in.html", status, next=next, problem=problem)

    who = {"name": form.get("name", "")[:100].lower(), "address": request.client.host if request.client else ""}
    if not request.app.state.attempts.allow(**who):
        return refused(429, "Too many tries. Wait a quarter of an hour.")
    with services.db.read() as tx:
        user = tx.users.get(who["name"])
        hashed = user and tx.users.password_hash(user)
    # An unknown name takes as long as a wrong password.
    if not (PASSWORDS.verify(password, hashed or _nobodys_hash()) and hashed and user):
        return refused(401, "That name and password don't go together.")
    request.app.state.attempts.succeeded(**who)
    return _begin_session(request, services, user, next, (lambda: resume(request, 200, card, form)) if card else None)


@router.post("/sign-out", dependencies=[Depends(signed_in)])
def sign_out(request: Request, services: Parts) -> Response:
    with services.db.write() as tx:
        tx.users.spend(request.cookies[_COOKIE], "session")
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(_COOKIE)
    return response


def _begin_session(
    request: Request, services: Parts, user: User, next: str, instead: Callable[[], Response] | None = None
) -> Response:
    with services.db.write() as tx:
        session = tx.users.issue(user, "session")
    request.state.user, request.state.csrf = user, _csrf(session)
    response = instead() if instead else RedirectResponse(next if _LOCAL.fullmatch(next) else "/", 303)
    secure = request.url.scheme == "https" or (services.settings.inbox.url or "").startswith("https:")
    seconds = int(LIFETIMES["session"].total_seconds())
    response.set_cookie(_COOKIE, session, max_age=seconds, httponly=True, secure=secure, samesite="lax")
    return response


@cache
def _nobodys_hash() -> str:
    return PASSWORDS.hash("nobody")
