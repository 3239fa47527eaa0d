"""What a customer has chosen on the page, as a verified form: checked, foreseen by the graph, and then submitted."""

from dataclasses import dataclass
from typing import Self

from membrane import extras, handling
from membrane.bootstrap import Services
from membrane.checkpoints import arrivals
from membrane.policy.arrival import in_place_of
from membrane.policy.refund import choices
from membrane.policy.refund.choices import Forecast
from membrane.policy.refund.clauses import for_the_country
from membrane.portal.pages import GRAPH, Fields
from membrane.portal.standing import OrderStanding
from membrane.state.base import Json, digest
from membrane.state.case import CaseRow
from membrane.state.refund.remedies import SWAPS
from membrane.state.request import Attachment, Request
from membrane.tools.refund.sources.export import as_last_read

LONGEST_NOTE, LONGEST_WISH = 2000, 200

_TO_COME = Attachment(name="photo", content_type="image/jpeg", size=0)


class Incomplete(Exception):
    """Its argument names the wording that says what to mend."""


def request_id(standing: OrderStanding, typed: Fields) -> str:
    """The same choices through the same link are the same request, however often they are sent."""
    chosen = {name: value for name, value in typed.items() if value not in ("", "0") and name != "shown"}
    return f"page-{digest([standing.link, chosen])[:16]}"


@dataclass(frozen=True)
class PageRequest:
    services: Services
    standing: OrderStanding
    form: Json

    @classmethod
    def of(cls, services: Services, standing: OrderStanding, typed: Fields, language: str) -> Self:
        """`do` is "cancel", "write" for a message to a person, or anything else for a remedy."""
        note, person = typed.get("note", ""), typed.get("do") == "write" or bool(typed.get("person"))
        if len(note) > LONGEST_NOTE or (person and not (note or typed.get("danger") or _says_more(standing, typed))):
            raise Incomplete("need_note")
        order = standing.order
        form: Json = {"id": request_id(standing, typed), "email": order.email, "order": order.number, "text": note}
        form |= {"language": language, "person": person or None, "danger": bool(typed.get("danger")) or None}
        if typed.get("do") == "cancel":
            if not (clause := choices.cancellation_for(order, standing.goods, services.settings.refund)):
                raise Incomplete("changed")
            return cls(services, standing, form | {"reason": clause})
        return cls(services, standing, form if typed.get("do") == "write" else form | _claim(services, standing, typed))

    @property
    def answers(self) -> CaseRow | None:
        return self.standing.case_answered_by(self.form)

    @property
    def takes_photos(self) -> bool:
        """Without them, a claim under a clause that asks for one waits for approval, as a mail does."""
        return extras.has("photos")

    @property
    def needs_photo(self) -> bool:
        if not self.takes_photos:
            return False
        policy, zone = self.services.settings.refund, self.services.settings.shop.timezone
        name = for_the_country(self.form.get("reason", ""), self.standing.order, policy, self.services.db.now(), zone)
        return name in policy.clauses and policy.clauses[name].needs_photo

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
        return handling.take_in(self.services, GRAPH, self._request(photos))

    def _request(self, photos: tuple[Attachment, ...]) -> Request:
        request = self.services.definition(GRAPH).read_form(self.form, None)
        return request.model_copy(update={"verified": True, "attachments": photos})


def _says_more(standing: OrderStanding, typed: Fields) -> bool:
    """What the person is to read is in the mail that this answers."""
    return bool(standing.answers) and typed.get("do") != "write"


def _claim(services: Services, standing: OrderStanding, typed: Fields) -> Json:
    free = {each.sku: each.free for each in standing.goods}
    counts = {name.removeprefix("units:"): n for name, n in typed.items() if name.startswith("units:") and n.strip("0")}
    if not counts or not all(n.isdecimal() and len(n) < 8 for n in counts.values()):
        raise Incomplete("need_items")
    if any(int(count) > free.get(sku, 0) for sku, count in counts.items()):
        raise Incomplete("too_many_units")
    reason = typed.get("reason", "")
    if not (clause := choices.reasons_for(standing.order, services.settings.refund).get(reason)):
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
