"""Tells a customer that finance has paid a refund whose own mail was lost with the database."""

from collections.abc import Sequence

from membrane.aftercare.cases import letters_of
from membrane.bootstrap import Services
from membrane.checkpoints.refund.stories import record_of
from membrane.errors import DecisionError, Outage, Parked
from membrane.policy.refund.continuations import order_of
from membrane.policy.refund.telling import placeholders
from membrane.state.journal import GOODS, JournalLine
from membrane.state.refund.arguments import OrderArgs


def tell_of_lost_payouts(services: Services, case: str, paid: Sequence[JournalLine]) -> None:
    """A case that is lost whole has no address to write to."""
    if not (paid and (letters := letters_of(services, case))):
        return
    with services.db.read() as tx:
        record = record_of(tx, tx.cases.get(case))
    deeds = {OrderArgs.of(deed).order: deed for deed in record.deeds if deed.money}
    for line in (line for line in paid if line.order in deeds):
        order = order_of(record, deed := deeds[line.order])
        units = [line.kept.get(GOODS, {}).get(key, 0) for key in order.line_keys]
        as_paid = deed.model_copy(update={"money": line.money, "args": deed.args | {"units": units, "shipping": False}})
        words = letters.fill("refunded", **placeholders(as_paid, order, letters))
        try:
            executor = services.definition(record.case.graph).executor
            executor.send_notice(
                case, letters.mail(f"reply of {line.effect[:8]}", words, to=order.email), lambda *_: True
            )
        except (Outage, Parked) as error:
            raise DecisionError(
                f"It is marked as paid, but write to case {case}'s customer yourself. {error}"
            ) from None
