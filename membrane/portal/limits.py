"""How much one client, address or order may ask for. What was typed counts whether or not it is anybody's."""

import math
from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv6Address, ip_network

from fastapi import Request

from membrane.bootstrap import Services
from membrane.checkpoints.hits import HitLimit
from membrane.portal.pages import Refusal, settings_of
from membrane.state.refund.order import serial

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_VIEWS_FOR_A_LINK = 15  # Pages that a customer may well open with one.


def of_a_mail(request: Request, kind: str, order: str, email: str) -> None:
    """For a link or a withdrawal. Each `kind` counts apart, so that neither can be used up through the other."""
    most = settings_of(request.app.state.services).client_limit
    _spend(
        request,
        HitLimit(f"{kind} by client", _client(request), most, _HOUR),
        HitLimit(f"{kind} by order", serial(order), 10, _HOUR),
        HitLimit(f"{kind} by address", email, 5, _HOUR),
        HitLimit(f"{kind} by address, daily", email, 10, _DAY),
    )


def of_a_view(request: Request, order: str) -> None:
    most = settings_of(request.app.state.services).client_limit * _VIEWS_FOR_A_LINK
    _spend(
        request, HitLimit("view by client", _client(request), most, _HOUR), HitLimit("view", serial(order), 200, _HOUR)
    )


def of_a_request(request: Request, order: str) -> None:
    _spend(request, HitLimit("request", serial(order), 10, _DAY))


def _spend(request: Request, *rates: HitLimit) -> None:
    """A refusal only reads, so a flood holds no lock."""
    services: Services = request.app.state.services
    with services.db.read() as tx:
        until = tx.hits.full_until(rates)
    if until is None:
        with services.db.write() as tx:
            until = tx.hits.count(rates)
    if until:
        seconds = math.ceil((until - tx.now).total_seconds())
        raise Refusal(429, "too_many", {"Retry-After": str(seconds)}, minutes=math.ceil(seconds / 60))


def _client(request: Request) -> str:
    """One subscriber has a whole /64 of IPv6."""
    host = request.client.host if request.client else ""
    with suppress(ValueError):
        return str(IPv6Address(host).ipv4_mapped or ip_network((host, 64), strict=False))
    return host
