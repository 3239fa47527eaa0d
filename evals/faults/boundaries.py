"""Every point at which a process touches something durable. They are found by wrapping, not listed by hand."""

import smtplib
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import httpx
import stripe
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import Connection

from membrane.judges.chat import ChatJudge
from membrane.tools.declared import _Function
from membrane.tools.mail import Outbox
from membrane.tools.refund.woocommerce.api import Api
from membrane.tools.tasks.api import _Api

KINDS = {
    "commit": [(Connection, "commit")],
    "checkpoint": [(SqliteSaver, "put"), (PostgresSaver, "put")],
    "checkpoint writes": [(SqliteSaver, "put_writes"), (PostgresSaver, "put_writes")],
    "model call": [(ChatJudge, "ask")],
    "provider call": [(stripe.HTTPClient, "request_with_retries"), (httpx.Client, "post"), (Api, "write")],
    "own action": [(_Function, "send")],
    "endpoint call": [(_Api, "send")],
    "mail": [(smtplib.SMTP, "send_message"), (Outbox, "send")],
}


@contextmanager
def watching(visit, kinds=KINDS):
    """Calls `visit` with a name such as ("after", "commit", 3) on each side of each boundary."""
    counts, counting = Counter(), threading.Lock()

    def wrap(kind, original):
        def wrapper(*args, **kwargs):
            with counting:
                counts[kind] += 1
                number = counts[kind]
            visit(("before", kind, number))
            result = original(*args, **kwargs)
            visit(("after", kind, number))
            return result

        return wrapper

    with ExitStack() as patches:
        for kind in kinds:
            for owner, name in KINDS[kind]:
                patches.enter_context(patch.object(owner, name, wrap(kind, getattr(owner, name))))
        yield
