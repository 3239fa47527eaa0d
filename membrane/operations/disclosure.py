"""All that is held on a person, as one zip file: what `forget` would erase."""

import json
import mimetypes
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic_core import to_jsonable_python

from membrane.bootstrap import Services
from membrane.checkpoints.database import Transaction
from membrane.checkpoints.refund.labels import Labels
from membrane.checkpoints.refund.orders import OrderIndex
from membrane.errors import DecisionError
from membrane.state.case import CaseRow
from membrane.tools.refund.links import owner_of_link
from membrane.tools.refund.sources.stored import order_in

_READ_ME = """This is all that the refund desk of {shop} holds on {email}.

own/         A folder for each request of theirs. Its case.json has what was written, what was decided and by whom,
             and every mail and payment. Its photos are beside that.
others/      The same for the requests that somebody else sent, and that name this address.
mail/        The mails that were saved as files.
orders.json  Their orders, as they were read from the shop's exports.

Before you pass it on, read others/, and the colleagues' notes in each case.json. They may hold other people's words.
"""


def disclose(services: Services, email: str, out: BinaryIO) -> int:
    """Returns the number of cases."""
    outbox = services.connectors.outbox()
    with services.db.read() as tx, ZipFile(out, "w", ZIP_DEFLATED) as archive:
        if tx.lost.is_unreconciled:
            raise DecisionError(f"Nothing was saved, as this may be the wrong database. {tx.home_values.why_paused()}")
        cases = tx.erasure.cases_about(email)
        archive.writestr("README.txt", _READ_ME.format(shop=services.settings.shop.name, email=email))
        for case in cases:
            for name, content in _files_of(tx, case):
                archive.writestr(f"{'own' if case.sender == email else 'others'}/{case.id}/{name}", content)
        for owner in (owner_of_link(email), *(case.id for case in cases)):
            for path in outbox.mails_of(owner):
                with suppress(FileNotFoundError):  # Whatever delivers them may just have taken it.
                    archive.write(path, f"mail/{path.name}")
        archive.writestr("orders.json", _as_json([*map(order_in, OrderIndex(tx.session).all_of(email))]))
    return len(cases)


def _files_of(tx: Transaction, case: CaseRow) -> Iterator[tuple[str, bytes]]:
    call = tx.tool_calls.get(case.id)
    record = {
        "case": case.public(),
        "requests": [request.plain() for request in tx.requests.ever(case.id, thanks_too=True)],
        "proposals": [{"proposal": proposal, "grant": grant} for proposal, grant in tx.proposals.of(case.id)],
        "actions": tx.ledger.of(case.id),
        "history": tx.cases.events(case.id),
        "remembered": tx.memory.where(case=case.id),
        "result of its call": call and call.result and call.result["text"],
    }
    yield "case.json", _as_json(record)
    for number in range(tx.requests.count_photos(case.id)):
        if photo := tx.requests.photo(case.id, number):
            yield f"photo-{number + 1}{mimetypes.guess_extension(photo[0]) or ''}", photo[1]
    if label := Labels(tx.session).of(case.id):
        yield label.file_name, label.content


def _as_json(value: object) -> bytes:
    return json.dumps(to_jsonable_python(value), indent=2, ensure_ascii=False).encode()
