"""Takes each ask of a mail down its lane. What no lane takes goes to a person, with the rest priced beside it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from membrane.policy.refund import changes, in_store, jobs, lateness, leftovers, sequels, whereabouts
from membrane.policy.refund.actions import CLOSE_ACCOUNT, READ_CLAUSE, READ_VARIANTS, store_tool
from membrane.policy.refund.alarms import flag_for
from membrane.policy.refund.amounts import PART_CANCELLATION, after, less_its_label
from membrane.policy.refund.clauses import awaits_return, return_address
from membrane.policy.refund.decide import ALREADY_SHIPPED, BY_PERSON, decide, terms_of_claim
from membrane.policy.refund.invitations import NO_PHOTO, has_a_photo
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.lookup import Lookup
from membrane.policy.refund.parts import Part, compose, why_not_beside
from membrane.policy.refund.preparing import is_a_change, prepared
from membrane.policy.refund.remedies import Offer, Returning
from membrane.policy.refund.rules import LineTerms, Rulebook, as_one
from membrane.policy.refund.taxes import as_recorded
from membrane.policy.refund.terms import Terms, terms_of
from membrane.policy.refund.voiding import voiding
from membrane.state.base import Json, Reason
from membrane.state.case import Status
from membrane.state.proposal import Action, Fact, Proposal
from membrane.state.refund.arguments import ChangeArgs, RemedyArgs
from membrane.state.refund.asks import Ask, Asks, NewAddress
from membrane.state.refund.claims import Claim, Denial, History, OrderFacts, Refund
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import IN_GOODS, SWAPS
from membrane.state.refund.settings import Clause
from membrane.state.refund.story import Entry, Story

ANSWERED_ON_THE_PAGE = Reason(
    code="answered_on_the_page", text="The customer has since asked for all of it on the page."
)


class Priced(NamedTuple):
    result: Proposal | Reason
    left: list[tuple[Ask, Reason]]  # The asks that no lane took, and why not.
    about: Json


class _Sending(NamedTuple):
    """How a remedy's goods go out: by the store, if it has their `variants`, or else by staff."""

    facts: Sequence[Fact] = ()
    variants: Mapping[str, str] | None = None
    elsewhere: NewAddress | str | None = None  # Than to the order's address.


@dataclass(kw_only=True)
class Lanes(Lookup):
    """For one pass over one mail."""

    letters: Letters
    tools: Collection[str] = ()  # Those that the graph has. A store has one for each thing that it can do itself.
    returned: bool = False
    has_a_label: bool = False  # For which no ask has been charged yet.
    returning: Returning = field(default_factory=Returning)
    is_an_appeal: bool = False
    follows_an_answer: bool = False
    _histories: dict[str, History] = field(default_factory=dict)  # With this mail's earlier asks.
    _is_unattended: bool = True  # Neither a person nor a drafted reply has a say in what the asks come to.
    _stories: list[Fact] = field(default_factory=list)  # Of the requests that it calls off.
    _parts: list[Part] = field(default_factory=list)
    _asks: Sequence[Ask] = ()
    _sent_elsewhere: set[str] = field(default_factory=set)  # Orders whose new address is for the goods sent anew.

    def price(self, read: Asks, *, by_person: bool = False, reply: str | None = None) -> Priced:
        """One proposal for all the asks, or why there is none. A `reply` answers those that were left to a person.

        An ask that its lane has refused since the reply was written stays on the card, and becomes a job.
        """
        self._is_unattended = not (by_person or reply or any(map(is_a_change, read.asks)))
        self._asks = asks = prepared(read.asks, self, is_unattended=self._is_unattended)
        if read.asks and not asks:
            return Priced(ANSWERED_ON_THE_PAGE, [], self._about())
        reasons = {}
        for at, ask in sorted(enumerate(asks), key=lambda each: self._turn_of(each[1])):
            parts_before = len(self._parts)
            if why := self._take(ask):
                reasons[at] = why
            asks[at] = _with_its_remedy(ask, self._parts[parts_before:])
        left = [(asks[at], reasons[at]) for at in sorted(reasons)]
        flags, about = [flag_for(flag, self.arrived) for flag in read.flags], self._about()
        if not (self._parts or reply):
            said = [*flags, *(leftovers.with_its_words(asks, at, reasons[at]) for at in sorted(reasons))]
            return Priced(Reason(code=said[0].code, text=" ".join(why.text for why in said)), left, about)
        answered = [at for at, ask in enumerate(asks) if reply and leftovers.is_for_a_reply(ask)]
        rest = [
            leftovers.as_a_job(asks[at], reasons[at], at, self.letters, self._to)
            for at in sorted(reasons)
            if at not in answered
        ]
        words = [Part(reason=_REPLY if by_person else _DRAFTED, label="", to=self._to, says=[reply])] if reply else []
        basis = Terms(asks=tuple(asks), reply=reply or None)
        if len(asks) == 1 and asks[0].claim and not asks[0].of and reply is None:
            basis = terms_of(asks[0].claim, self._order(asks[0]))
        proposal = compose(
            [*words, *self._parts, *rest],
            self.letters,
            basis=basis.plain(),
            holds=[*flags, *[BY_PERSON] * by_person, *(hold for part in rest for hold in part.holds)],
            evidence=[sentence for ask in asks for sentence in ask.evidence],
            is_an_appeal=self.is_an_appeal,
            follows_an_answer=self.follows_an_answer,
        )
        proposal = proposal.model_copy(update={"facts": (*proposal.facts, *self._stories)})
        if not proposal.money and any(ChangeArgs.of(action).voids for action in proposal.actions):
            proposal = proposal.model_copy(update={"pending": Status.RUNNING})  # No refund is pending.
        if by_person and basis.asks is not None:  # It is no example of any one clause.
            proposal = proposal.model_copy(update={"label": ""})
        return Priced(proposal, left, about)

    def _turn_of(self, ask: Ask) -> int:
        """Shipping goes back with the last units, so returns come late. Then come an address and a return's label."""
        if ask.address or ask.job == jobs.RETURN_LABEL:
            return 2
        if not (ask.claim and (clause := self.policy.clauses.get(ask.claim.clause))):
            return 0
        if self.policy.rules and not (ask.left or ask.missing) and ask.order and (found := self.facts(ask.order)):
            book = self.rulebook(found.order, found.history, self.arrived)
            clause = as_one(terms_of_claim(ask.claim, clause, book, found.history)[1])
        return int(awaits_return(ask.claim, clause, "".join(ask.claim.wishes[:1])))

    def _take(self, ask: Ask) -> Reason | None:
        """Adds the ask's part of the proposal, or else says why no lane takes it."""
        if ask.left or ask.missing:
            lacks = " and ".join(ask.missing.fields) if ask.missing else ""
            return ask.left or Reason(code="missing_details", text=f"The customer has not given the {lacks}.")
        if ask.quotes:
            quotes = dict.fromkeys(quote for each in self._asks for quote in each.quotes)  # All in one paragraph.
            return self._add(whereabouts.quoted([*quotes], self.letters))
        if ask.kind == CLOSE_ACCOUNT:
            return self._add(changes.account_closed(self.letters, self._suffix))
        if ask.kind == "not_theirs":
            return self._add(whereabouts.not_theirs(self.letters))
        if ask.job and not ask.order:
            return self._job(ask, None)
        if ask.address and not ask.order:
            return self._add(changes.account_readdressed(ask.address, self.letters, self._suffix))
        if not (ask.order and (ask.claim or ask.address or ask.of or ask.job or ask.kind.startswith("where_"))):
            return Reason(code="no_lane", text="The desk has no rule for this request.")
        read = self.read(ask.order)
        if "problem" in read.value:
            return Reason(code="unreadable_order", text=f"Order {ask.order} can't be read. {read.value['problem']}")
        if ask.job:
            return self._job(ask, read)
        if ask.address and ask.order in self._sent_elsewhere:
            return None
        if ask.address:
            outlook = self.outlook(self._order(ask))
            return self._add(changes.readdressed(ask.address, read, outlook, self.letters, self.tools, self._suffix))
        if ask.of:
            return self._about_an_earlier_request(ask, read)
        if ask.claim:
            return self._claim(ask.claim, ask.order)
        ending = [each.of for each in self._asks if each.of and not (each.left or each.tracking)]
        story, outlook = self.story(ask.order), self.outlook(self._order(ask))
        return self._add(whereabouts.status(ask.kind, read, story, self.letters, outlook, ending))

    def _job(self, ask: Ask, read: Fact | None) -> Reason | None:
        if not (job := self.policy.jobs.get(ask.job)):
            return Reason(code="no_lane", text=f"The policy has no job {ask.job}.")
        if ask.job == jobs.RETURN_LABEL and not self._awaits_goods(ask.order):
            is_answered = any(each.claim for each in self._asks)  # That says why nothing is to be sent.
            return None if is_answered else Reason(code="no_return", text="They ask for a label, and have no return.")
        return self._add(jobs.job_done_for(ask, job, read, self.letters, self._suffix))

    def _awaits_goods(self, key: str) -> bool:
        in_this_mail = any(deed.awaits for part in self._parts for deed in part.deeds)
        return in_this_mail or bool(key and any(entry.stage == "awaited" for entry in self.story(key).entries))

    def _about_an_earlier_request(self, ask: Ask, read: Fact) -> Reason | None:
        story = self.story_of_request(ask)
        entry = Story(**story.value).entry(ask.of)
        if ask.tracking:
            return self._add(sequels.tracked(entry, ask.tracking, read, self.letters, self._suffix))
        if why := sequels.why_too_late(entry, ask.of):
            return why
        assert entry
        claims = [each.claim for each in self._asks if each.of == ask.of and each.claim]
        if why := sequels.why_not_simply(entry, Story(**story.value), claims, self._order(ask)):
            return why
        self._stories.append(story)
        if ask.claim:
            return self._claim(ask.claim, ask.order, in_place_of=entry)
        return self._add(sequels.taken_back(entry, read, self.letters, self._suffix))

    def _claim(self, claim: Claim, key: str, in_place_of: Entry | None = None) -> Reason | None:
        """Decides it, and writes it out. One that is `in_place_of` an earlier request is as early as that was."""
        read, rule = self.orders[key], self.observe(READ_CLAUSE, clause=claim.clause)
        if rule.value["clause"] is None:
            return Reason(code="unknown_clause", text=f"The policy has no clause {claim.clause!r}.")
        found, clause = OrderFacts(**read.value), Clause(**rule.value["clause"])
        order, history = as_recorded(found.order), self._histories.get(key, found.history)
        labelled, of = list[Entry](), in_place_of.ref if in_place_of else ""
        has_fees = any(each.label_fee or (each.fee and (of or claim.goods)) for each in self.policy.rules)
        if has_fees and not claim.gift:  # A recipient is not shown the buyer's story.
            history, labelled = sequels.with_earlier_fees(history, self.story(key), claim, order, of)
        book = self.rulebook(order, history, in_place_of.asked_at if in_place_of else self.arrived)
        voids = clause.before_shipping and in_store.is_uncaptured(history)
        result, clause = _decided(claim, clause, book, history, voids=voids)
        if isinstance(result, Reason):
            may_offer_a_return = result.code == ALREADY_SHIPPED and claim.source == "chat" and self._is_unattended
            offered = lateness.return_instead(read, book, self.letters) if may_offer_a_return else None
            return self._add(offered or result)
        if in_place_of and (voids or isinstance(result, Denial)):
            text = f"The policy doesn't allow what they want in place of case {in_place_of.case}."
            return Reason(code="change_refused", text=text)
        _, terms = terms_of_claim(claim, clause, book, history)
        clause = as_one(terms)
        if isinstance(result, Refund):
            if labelled or (self.has_a_label and result.label_fee):
                result, self.has_a_label = less_its_label(result, labelled), False
            if has_fees and in_place_of and (why := sequels.drops_the_fee(in_place_of, self.story(key), result)):
                result = result.model_copy(update={"holds": (*result.holds, why)})
            result = self._with_its_holds(result, claim, clause, order, in_place_of)
        wanted = _units_to_come(claim, clause, result, order)
        if (shelved := wanted & Counter(history.shelved)) and shelved != wanted and not claim.goods:
            text = f"Of these goods, {', '.join(shelved)} came back for an earlier request."
            return Reason(code="partly_back", text=text)
        sending = self._sending(result, claim, key, order, history) if isinstance(result, Refund) else _Sending()
        offer = Offer(
            claim=claim,
            clause=clause,
            terms=terms,
            order=order,
            history=history,
            facts=[read, rule, *sending.facts],
            letters=self.letters,
            return_address=return_address(order, self.policy),
            returned=self.returned,
            is_shelved=bool(shelved) and shelved == wanted,
            returning=self._returning(claim, terms),
            replacing=self._taking_back(in_place_of, order),
            tools=self.tools,
            suffix=self._suffix,
            variants=sending.variants or {},
            elsewhere=sending.elsewhere,
        )
        if isinstance(result, Denial):
            return self._add(offer.deny(result))
        if voids:
            return self._add(offer.void(result.holds))
        if not (why := self._add(offer.remedy(result))):
            self._histories[key] = after(history, result)
        return why

    def _with_its_holds(
        self, refund: Refund, claim: Claim, clause: Clause, order: Order, in_place_of: Entry | None
    ) -> Refund:
        """For a claim that is too early, or lacks its photo."""
        if claim.source == "person":
            return refund
        outlook = self.outlook(order)
        holds = [*lateness.holds_on(claim, clause, outlook), *lateness.holds_on_capped_shipping(refund, outlook)]
        was_shown_before = in_place_of and in_place_of.action and in_place_of.clause == claim.clause
        if clause.needs_photo and not (was_shown_before or has_a_photo(self.letters.requests)):
            holds.append(NO_PHOTO)
        return refund.model_copy(update={"holds": (*refund.holds, *holds)})

    def _sending(self, refund: Refund, claim: Claim, key: str, order: Order, history: History) -> _Sending:
        if refund.remedy not in IN_GOODS:
            return _Sending()
        if elsewhere := next((a.address for a in self._asks if a.address and a.order == key and not a.left), None):
            self._sent_elsewhere.add(key)
            return _Sending(elsewhere=elsewhere)
        if not (order.address and store_tool(history.store, refund.remedy) in self.tools):
            return _Sending()
        skus = sorted({line.sku for line, count in zip(order.lines, refund.units, strict=True) if count})
        stock = self.observe(READ_VARIANTS, number=key, skus=skus)
        wanted = claim.wanted if refund.remedy in SWAPS else None
        return _Sending(facts=[stock], variants=in_store.variants_to_send(stock.value, skus, wanted))

    def _returning(self, claim: Claim, terms: Sequence[LineTerms]) -> Returning:
        """A rule may give more time to send the goods. A gift's recipient has no page."""
        until = [rule.send_until for each in terms if (rule := each.rule_for("send_until")) and rule.send_until]
        left, days = (min(until) - self.arrived.astimezone(self.zone).date()).days if until else 0, self.returning.days
        return Returning(self.returning.code, days and max(days, left), self.returning.has_a_page and not claim.gift)

    def _taking_back(self, entry: Entry | None, order: Order) -> Action | None:
        """Two claims may share the place of one request, which is taken back once."""
        if entry is None:
            return None
        action = sequels.taking_back(entry, order, self._suffix, is_replaced=True)
        return next((part.first for part in self._parts if part.first and part.first.args == action.args), action)

    def _add(self, part: Part | Reason) -> Reason | None:
        if isinstance(part, Reason):
            return part
        if why := why_not_beside(self._parts, part):
            return why
        self._parts.append(part)
        return None

    def _about(self) -> Json:
        numbers = [fact.value["order"]["number"] for fact in self.orders.values() if "order" in fact.value]
        labels = [part.label.partition("/")[0] for part in self._parts]
        labels = labels or [ask.claim.clause for ask in self._asks if ask.claim]
        return {name: values[0] for name, values in (("order", numbers), ("clause", labels)) if values}

    def _order(self, ask: Ask) -> Order:
        return Order(**self.orders[ask.order].value["order"])

    @property
    def _to(self) -> str:
        return self._parts[0].to if self._parts else self.letters.requests[0].sender

    @property
    def _suffix(self) -> str:
        count = sum(bool(part.deeds) for part in self._parts)
        return f"_{count + 1}" if count else ""


_REPLY = Reason(code="replied", text="A reply in free words.")
_DRAFTED = Reason(code="replied", text="The model's reply.")


def _decided(
    claim: Claim, clause: Clause, book: Rulebook, history: History, *, voids: bool
) -> tuple[Refund | Denial | Reason, Clause]:
    """With the clause as it was applied. A person's cancellation of a part refunds that, and cancels nothing."""
    order, decided = book.order, partial(decide, arrived=book.arrived, zone=book.zone, policy=book.policy)
    result = voiding(decided, claim, order, history, clause) if voids else decided(claim, order, history, clause)
    if isinstance(result, Reason) and result.code == PART_CANCELLATION and claim.source == "person":
        clause = clause.model_copy(update={"before_shipping": False})
        result = decided(claim, order, history, clause)
    return result, clause


def _units_to_come(claim: Claim, clause: Clause, result: Refund | Denial, order: Order) -> Counter[str]:
    if isinstance(result, Refund) and awaits_return(claim, clause, result.remedy):
        return +order.goods_in(dict(zip(order.line_keys, result.units, strict=True)))
    return Counter()


def _with_its_remedy(ask: Ask, parts: Sequence[Part]) -> Ask:
    """Its claim now accepts only the remedy that it came to, so that an edit of another term leaves that as it is."""
    given = [RemedyArgs.of(deed).remedy for part in parts for deed in part.deeds if deed.money]
    if not (ask.claim and given):
        return ask
    return ask.model_copy(update={"claim": ask.claim.model_copy(update={"wishes": (given[0],)})})
