"""The pages that need no link. None of them reads an order before it has answered, so none can give one away."""

import logging
import re
import uuid
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Depends, Request, Response
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from membrane import handling
from membrane.bootstrap import Services
from membrane.checkpoints.arrivals import has_acted
from membrane.checkpoints.home_values import PAUSED
from membrane.errors import MembraneError
from membrane.policy.refund.invitations import receipt
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.numbers import mentions_in
from membrane.portal import limits
from membrane.portal.pages import GRAPH, Fields, Posted, Refusal, must_be_open, page, settings_of, words_for
from membrane.state.base import Frozen, digest
from membrane.state.case import CLOSED
from membrane.state.fields import Address
from membrane.state.refund.order import order_key
from membrane.tools.mail import Letter
from membrane.tools.refund import connect
from membrane.tools.refund.links import links, owner_of_link
from membrane.web import Parts

log = logging.getLogger(__name__)

router = APIRouter(dependencies=[Depends(must_be_open)])


def _without_a_link(text: str) -> str:
    """It is mailed to a customer under the shop's name, and anybody may have typed it."""
    if re.search(r"(?i)://|www\.", text):
        raise ValueError("it holds a web address")
    return text


Line = Annotated[str, BeforeValidator(lambda text: " ".join(text.split())), AfterValidator(_without_a_link)]


class Customer(Frozen):
    order: Annotated[Line, Field(pattern=r"\w", max_length=100)]
    email: Address


class Withdrawal(Customer):
    name: Annotated[Line, Field(min_length=1, max_length=100)]
    items: Annotated[Line, Field(max_length=300)]

    def statement(self, words: Letters) -> str:
        return words.fill("page_statement_part" if self.items else "page_statement", **dict(self))


@router.get("")
def start(request: Request, order: str = "", email: str = "") -> Response:
    return page(request, "start.html", typed={"order": order, "email": email}, wrong=())


@router.post("")
def ask_for_a_link(request: Request, services: Parts, form: Posted, later: BackgroundTasks) -> Response:
    if wrong := _wrong(Customer, form):
        return page(request, "start.html", 400, typed=form, wrong=wrong)
    with services.db.read() as tx:
        if tx.home_values.get(PAUSED):
            raise Refusal(503, "unavailable")
    customer = Customer(order=form["order"], email=form["email"])
    limits.of_a_mail(request, "link", customer.order, customer.email)
    send = partial(_send_link, services, customer, words_for(request))
    later.add_task(_logged, partial(connect.watch(services.connectors).once_read, send))
    return page(request, "link_sent.html")


@router.get("/withdraw")
def withdrawal_form(request: Request, services: Parts) -> Response:
    _must_offer_withdrawal(services)
    return page(request, "withdraw.html", here="/withdraw", typed={}, wrong=())


@router.post("/withdraw")
def withdraw(request: Request, services: Parts, form: Posted, later: BackgroundTasks) -> Response:
    """`step` is "fill" to show the form again, "confirm" to submit it, and otherwise the statement is shown."""
    _must_offer_withdrawal(services)
    words, step = words_for(request), form.get("step")
    if wrong := _wrong(Withdrawal, form) if step != "fill" else ():
        return page(request, "withdraw.html", 400, here="/withdraw", typed=form, wrong=wrong)
    if step == "fill":
        return page(request, "withdraw.html", here="/withdraw", typed=form, wrong=())
    said = Withdrawal(**_own(Withdrawal, form))
    if step != "confirm":
        return page(request, "withdraw_check.html", here="/withdraw", typed=dict(said), statement=said.statement(words))
    limits.of_a_mail(request, "withdrawal", said.order, said.email)
    given = {"id": _id_of(services, said, words.language), "text": said.statement(words)}
    sent = services.definition(GRAPH).read_form(given | {"email": said.email, "order": said.order}, None)
    own = {"withdrawal": "part" if said.items else "whole", "language": words.language}
    case = handling.take_in(services, GRAPH, sent.model_copy(update={"verified": False, "fields": sent.fields | own}))
    later.add_task(_logged, partial(handling.run, services, case.id))
    with services.db.read() as tx:
        first = Letters(words.templates, words.shop, tx.requests.ever(case.id), words.language)
    return page(request, "withdrawn.html", here="/withdraw", receipt=receipt(first, services.settings.shop.timezone))


def _id_of(services: Services, said: Withdrawal, language: str) -> str:
    """The same statement on the same day is a second click, but only until the first has been decided."""
    with services.db.read() as tx:
        name = f"withdrawal-{digest([said.plain(), language, tx.now.date().isoformat()])[:16]}"
        for number in count(2):
            earlier = map(tx.cases.get, tx.requests.cases_with(GRAPH, said.email.lower(), name).values())
            if not any(case.status in CLOSED or has_acted(tx, case) for case in earlier):
                break
            name = f"{name.partition('/')[0]}/{number}"
    return name


def _must_offer_withdrawal(services: Services) -> None:
    if not settings_of(services).withdrawal:
        raise Refusal(404, "not_found")


def _own(model: type[Frozen], form: Fields) -> dict[str, str]:
    return {name: form.get(name, "") for name in model.model_fields}


def _wrong(model: type[Frozen], form: Fields) -> list[str]:
    try:
        model.model_validate(_own(model, form))
    except ValidationError as error:
        return [str(problem["loc"][0]) for problem in error.errors()]
    return []


def _send_link(services: Services, customer: Customer, words: Letters) -> None:
    """It belongs to no case and changes nothing, so it is in no ledger. If it is lost, the customer asks again."""
    home = services.connectors
    source = connect.source(home, handling.prepare(services, GRAPH))
    found = map(source.order, [order_key(customer.order), *mentions_in(f"order {customer.order}").marked[:1]])
    if not (order := next((order for order in found if order and order.email == customer.email), None)):
        return
    url = links(home).url(order.number, order.email, language=words.language)
    body = words.fill("link", order=order.number, link=url, days=settings_of(services).link_days)
    text = f"{words.fill('letter', greeting=words.fill('greeting'), body=body)}\n"
    subject = " ".join(words.fill("subject").split())
    home.mailer().post(Letter(uuid.uuid4().hex, owner_of_link(order.email), home.db.now(), order.email, subject, text))


def _logged(job: Callable[[], object]) -> None:
    try:
        job()
    except MembraneError as error:
        log.warning("The returns page could not finish its work. %s", error)
