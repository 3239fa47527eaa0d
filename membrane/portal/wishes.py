"""What a customer has chosen on the page, as a verified form: checked, foreseen by the graph, and then submitted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self
from urllib.parse import quote, unquote

from pydantic import Field, TypeAdapter, ValidationError

from membrane import extras, handling
from membrane.bootstrap import Services
from membrane.checkpoints import arrivals
from membrane.policy.arrival import first_asked, in_place_of
from membrane.policy.refund import choices
from membrane.policy.refund.choices import Forecast
from membrane.policy.refund.decide import terms_of_claim
from membrane.policy.refund.units import units_asked
from membrane.portal.pages import GRAPH, Fields
from membrane.portal.standing import OrderStanding
from membrane.state.base import Json, digest
from membrane.state.case import CaseRow, Status
from membrane.state.refund.claims import Claim, FurtherClaim
from membrane.state.refund.remedies import SWAPS
from membrane.state.request import Attachment, Request
from membrane.tools.refund.sources.export import as_last_read

LONGEST_NOTE, LONGEST_WISH = 2000, 200

MOST_REASONS = 8
_CLAIMS = TypeAdapter(Annotated[list[FurtherClaim], Field(max_length=MOST_REASONS - 1)])
_TO_COME = Attachment(name="photo", content_type="image/jpeg", size=0)


class Incomplete(Exception):
    """Its argument names the wording that says what to mend."""


def request_id(standing: OrderStanding, typed: Fields) -> str:
    """The same choices from the same page are the same request, however often they are sent."""
    chosen = {name: value for name, value in typed.items() if value not in ("", "0") and name != "shown"}
    return f"page-{digest([standing.link, chosen])[:16]}"


def units_field(key: str) -> str:
    """A browser would rewrite a quotation mark in a field's name."""
    return f"units:{quote(key, safe='')}"


def earlier_claims(typed: Fields) -> list[Json]:
    """Those that the customer has put together on the pages before, each for a reason of its own."""
    try:
        return [
            claim.model_dump(mode="json", exclude_none=True)
            for claim in _CLAIMS.validate_json(typed.get("also") or "[]")
        ]
    except ValidationError:
        raise Incomplete("changed") from None


@dataclass(frozen=True)
class PageRequest:
    services: Services
    standing: OrderStanding
    form: Json
    is_all: bool = False  # The customer says that the mail which this answers asked for nothing else.

    @classmethod
    def of(cls, services: Services, standing: OrderStanding, typed: Fields, language: str) -> Self:
        """`do` is "cancel", "take_back", "write" for a message to a person, or anything else for a remedy."""
        note, person = typed.get("note", ""), typed.get("do") == "write" or bool(typed.get("person"))
        if len(note) > LONGEST_NOTE or (person and not (note or typed.get("danger") or _says_more(standing, typed))):
            raise Incomplete("need_note")
        order, is_all = standing.order, typed.get("is_all") == "yes"
        form: Json = {"id": request_id(standing, typed), "email": order.email, "order": order.number, "text": note}
        form |= {"language": language, "person": person or None, "danger": bool(typed.get("danger")) or None}
        if typed.get("replaces") and typed.get("do") != "write":
            if not standing.replaces:
                raise Incomplete("changed")
            form["replaces"] = standing.replaces.ref
        if typed.get("do") == "take_back" and standing.replaces:
            return cls(services, standing, form)
        if typed.get("do") == "cancel":
            if not (clause := choices.cancellation_for(order, standing.goods, services.settings.refund)):
                raise Incomplete("changed")
            return cls(services, standing, form | {"reason": clause}, is_all)
        wish = cls(services, standing, form | ({} if typed.get("do") == "write" else _claims(standing, typed)), is_all)
        swaps = [claim for claim in wish.claims if claim.get("remedy") in SWAPS]
        in_stock = standing.variants(services) if swaps else {}
        for claim in swaps:
            if any(claim["wanted"] not in in_stock.get(item["sku"], [claim["wanted"]]) for item in claim["items"]):
                raise Incomplete("not_in_stock")
        return wish

    @cached_property
    def answers(self) -> CaseRow | None:
        """The case whose place this takes, since it leaves nothing of what that asks."""
        is_settled = self.standing.is_settled_by(self.form, self.services, is_said_to_be_all=self.is_all)
        return self.standing.answers.case if self.standing.answers and is_settled else None

    @property
    def answers_in_part(self) -> CaseRow | None:
        """The case that goes on with whatever this doesn't name."""
        return (
            self.standing.answers.case
            if self.standing.answers and self.form.get("reason") and not self.answers
            else None
        )

    @property
    def claims(self) -> list[Json]:
        """In the order in which the customer made them."""
        own = {name: self.form[name] for name in FurtherClaim.model_fields if self.form.get(name)}
        return [*self.form.get("also", ()), own] if own.get("items") else []

    @property
    def takes_photos(self) -> bool:
        """Without them, a claim under a clause that asks for one waits for approval, as a mail does."""
        return extras.has("photos")

    @property
    def needs_photo(self) -> bool:
        if not self.takes_photos:
            return False
        book, had_one = self.standing.rulebook, self.standing.replaces
        for form in self.claims:
            name, wishes = book.clause_for(form["reason"]), [*filter(None, [form.get("remedy")])]
            claim = Claim(source="form", clause=name, items=form["items"], wishes=wishes)
            _, terms = terms_of_claim(claim, book.policy.clauses[name], book, self.standing.history)
            is_known = had_one and had_one.action and had_one.clause == name
            if not is_known and any(each.clause.needs_photo for each in terms):
                return True
        return False

    def forecast(self) -> Forecast:
        """The graph's own word, as a what-if. A photo that the clause asks for is taken to be there, if it can be."""
        request, case = self._request((_TO_COME,) if self.takes_photos else ()), self.answers
        if case:
            with self.services.db.read() as tx:
                request, changes = in_place_of(case, tx.requests.ever(case.id), request)
                case = tx.cases.as_decided_anew(case, **changes)
        else:
            case = self.services.definition(GRAPH).imagine(request)
        with as_last_read():
            return choices.forecast(*self.services.foresee(case, [request]), self.standing.order, self.form)

    def submit(self, photos: tuple[Attachment, ...]) -> CaseRow | None:
        """None if the mail that it answers has just been decided."""
        if self.answers:
            return arrivals.supersede(self.services.db, self.answers, self._request(photos))
        earlier = self.answers_in_part
        return handling.take_in(self.services, GRAPH, self._request(photos), linked_to=earlier.id if earlier else None)

    def price_the_rest(self) -> None:
        """Once this has run, the card of the case that it answers in part loses those units."""
        if not (seen := self.answers_in_part):
            return
        with self.services.db.write() as tx:
            case = tx.cases.get(seen.id, lock=True)
            if (case.status, case.revision) == (Status.NEEDS_APPROVAL, seen.revision):
                tx.cases.decide_anew(case)
        handling.run(self.services, seen.id)

    def _request(self, photos: tuple[Attachment, ...]) -> Request:
        request = self.services.definition(GRAPH).read_form(self.form, None)
        earlier = self.answers_in_part
        asked_at = earlier and first_asked(earlier, self.standing.earlier)
        return request.model_copy(update={"verified": True, "attachments": photos, "asked_at": asked_at})


def _says_more(standing: OrderStanding, typed: Fields) -> bool:
    """What the person is to read is in the mail that this answers."""
    return bool(standing.answers) and typed.get("do") != "write"


def _claims(standing: OrderStanding, typed: Fields) -> Json:
    earlier, offered = earlier_claims(typed), standing.reasons
    if any(claim["reason"] not in offered for claim in earlier):
        raise Incomplete("changed")
    return _claim(standing, typed, free_beside(standing, earlier)) | {"also": earlier}


def free_beside(standing: OrderStanding, claims: Sequence[Json]) -> Counter[str]:
    """The units that can still be chosen."""
    free, chosen = (
        Counter({each.key: each.free for each in standing.goods}),
        units_asked({"also": claims}, standing.order),
    )
    if not chosen <= free:
        raise Incomplete("too_many_units")
    return free - chosen


def _claim(standing: OrderStanding, typed: Fields, free: Counter[str]) -> Json:
    counts = {
        unquote(name.removeprefix("units:")): n
        for name, n in typed.items()
        if name.startswith("units:") and n.strip("0")
    }
    if not counts or not all(n.isdecimal() and len(n) < 8 for n in counts.values()):
        raise Incomplete("need_items")
    if any(int(count) > free.get(sku, 0) for sku, count in counts.items()):
        raise Incomplete("too_many_units")
    reason = typed.get("reason", "")
    if not (clause := standing.reasons.get(reason)):
        raise Incomplete("need_reason")
    offered = choices.remedies_of(clause)
    remedy = typed.get(f"remedy:{reason}") or next(iter(offered), None)
    wanted = " ".join(typed.get(f"wanted:{reason}", "").split()) if remedy in SWAPS else ""
    if offered and remedy not in offered:
        raise Incomplete("changed")
    if remedy in SWAPS and not 0 < len(wanted) <= LONGEST_WISH:
        raise Incomplete("need_wanted")
    wish = {"remedy": "refund", "keep": True} if remedy == choices.KEEP else {"remedy": remedy, "wanted": wanted}
    items = [{"sku": sku, "quantity": int(count)} for sku, count in counts.items()]
    return {"reason": reason, "items": items, **(wish if offered else {})}
