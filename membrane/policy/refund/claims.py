"""How a form becomes a claim, with no judge: from its own fields."""

from collections.abc import Sequence

from membrane.policy.arrival import only_a_number
from membrane.policy.labels import unfit
from membrane.policy.refund.alarms import FLAGS
from membrane.policy.refund.clauses import cancelling, clause_id
from membrane.policy.sentences import words_of
from membrane.state.base import Json, Reason
from membrane.state.refund.claims import Claim, Missing
from membrane.state.refund.order import Order
from membrane.state.refund.settings import Portal, RefundPolicy
from membrane.state.request import Request

UNMATCHED = Reason(
    code="withdrawal_unmatched",
    text="Somebody withdraws from a contract, but the order and the address that they gave don't go together.",
)


def says_it_all(request: Request) -> bool:
    """Whether it is a form that names its reason, or asks for a person, so that no judge need read it."""
    return any(request.fields.get(name) for name in ("reason", "person", "withdrawal", "replaces"))


def claim_of_form(request: Request, policy: RefundPolicy, replies: Sequence[Request] = ()) -> Claim | Reason | None:
    """None when the request gives no reason, so that only a judge can tell."""
    if not request.fields.get("reason"):
        return FLAGS["person"] if request.fields.get("person") else None
    clause = clause_id(request.fields["reason"], policy)
    if isinstance(clause, Reason):
        return clause
    unread = not all(map(only_a_number, replies))
    return Claim(
        source="form", clause=clause, items=request.fields.get("items", ()), unread=unread, **_wish(request.fields)
    )


def further_claims(request: Request, policy: RefundPolicy) -> list[Claim] | Reason:
    """Those that a form makes beside its first, each for a reason of its own."""
    claims = []
    for form in request.fields.get("also", ()):
        if isinstance(clause := clause_id(form["reason"], policy), Reason):
            return clause
        claims.append(Claim(source="form", clause=clause, items=form["items"], **_wish(form)))
    return claims


def claim_of_withdrawal(
    requests: Sequence[Request], order: Order, policy: RefundPolicy, portal: Portal | None
) -> Claim | Reason | None:
    """To withdraw from a whole order is to cancel it or, once it has left, to return it."""
    if not (extent := requests[0].fields.get("withdrawal")):
        return None
    returning = [portal.withdrawal_clause] if portal and portal.withdrawal_clause in policy.clauses else []
    clauses = returning if order.has_shipped else cancelling(policy)
    if extent != "whole" or not clauses:
        return Reason(code="withdrawal", text="The customer withdraws from the contract. Set the clause and items.")
    return Claim(source="form", clause=clauses[0], unread=len(requests) > 1)


def _wish(form: Json) -> Json:
    return {
        "wishes": [*filter(None, [form.get("remedy")])],
        "wanted": form.get("wanted") or "",
        "part": bool(form.get("keep")),
    }


def unfit_to_judge(requests: Sequence[Request]) -> Missing | Reason | None:
    words = words_of(requests)
    return unfit(words) if words else Missing(fields=("reason",))


def to_suggest(policy: RefundPolicy) -> dict[str, str]:
    """The clauses among which the embedded judge chooses, with their texts.

    The order has been shipped, and code picks a country's own clause. So neither of those kinds is among them.
    """
    return {name: c.text for name, c in policy.clauses.items() if not (c.before_shipping or c.instead_of)}
