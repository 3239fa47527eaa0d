"""Membrane's own tables. A change here needs a migration, and a test holds the two together."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)

metadata = MetaData()

Serial = BigInteger().with_variant(Integer(), "sqlite")  # SQLite counts up only in a plain INTEGER.


class Moment(TypeDecorator[datetime]):
    """An instant. SQLite keeps no offset, so every one is stored in UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _case(*, key: bool = False) -> Column[str]:
    return Column("case", Text, ForeignKey("membrane_cases.id"), primary_key=key, nullable=False)


cases = Table(
    "membrane_cases",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("graph", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("request_id", Text, nullable=False),
    Column("linked_to", Text),
    Column("thread", Text),
    Column("other_threads", JSON, nullable=False),
    Column("source", Text),
    Column("autonomy", Text, nullable=False),
    Column("secret", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", JSON, nullable=False),
    Column("referral", JSON),
    Column("holds", JSON, nullable=False),
    Column("about", JSON, nullable=False),
    Column("money", JSON),
    Column("proposal", Integer),
    Column("digest", Text),
    Column("answer", JSON),
    Column("confirmed", JSON, nullable=False),
    Column("setbacks", Integer, nullable=False),
    Column("words", Text, nullable=False),
    Column("waits_for", Text),
    Column("waiting_since", Moment),
    Column("priority", Integer, nullable=False, server_default="1"),
    Column("due_at", Moment),
    Column("taken_by", Text),
    Column("snoozed_until", Moment),
    Column("indexed", Boolean, nullable=False, server_default=false()),  # Whether `search` has it as it is now.
    Column("alerts", Integer, nullable=False),
    Column("intervened", Boolean, nullable=False),
    Column("steps", Integer, nullable=False),
    Column("budgets", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("updated_at", Moment, nullable=False),
    Index("membrane_cases_by_status", "status", "seq"),
    Index("membrane_cases_by_request", "request_id"),
    Index("membrane_cases_by_sender", "sender"),
    Index("membrane_cases_queue", "waits_for", "priority", "waiting_since", "seq"),
    Index("membrane_cases_to_index", "indexed"),
    Index("membrane_cases_snoozed", "snoozed_until"),
    Index("membrane_cases_timers", "waits_for", "alerts", "waiting_since"),
)

requests = Table(
    "membrane_requests",
    metadata,
    Column("seq", Serial, primary_key=True),
    _case(),
    Column("key", Text, nullable=False),  # A digest of graph, sender and the request's own id.
    Column("content", Text, nullable=False),
    Column("counts", Boolean, nullable=False),  # A mere thanks is kept, but is no evidence.
    Column("body", JSON, nullable=False),
    UniqueConstraint("key", "content"),
    Index("membrane_requests_by_case", "case"),
)

photos = Table(
    "membrane_photos",
    metadata,
    Column("request", Serial, ForeignKey("membrane_requests.seq"), primary_key=True),
    Column("position", Integer, primary_key=True),  # Among the request's attachments.
    Column("content", LargeBinary, nullable=False),
)

labels = Table(
    "membrane_labels",  # A carrier's label for a case's return.
    metadata,
    Column("case", Text, ForeignKey("membrane_cases.id"), primary_key=True),
    Column("content_type", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

verdicts = Table(
    "membrane_verdicts",
    metadata,
    _case(key=True),
    Column("question", Text, primary_key=True),  # A digest of the judge's fingerprint and all that it saw.
    Column("body", JSON, nullable=False),
)

turns = Table(
    "membrane_turns",
    metadata,
    _case(key=True),
    Column("number", Integer, primary_key=True),
    Column("body", JSON, nullable=False),
)

proposals = Table(
    "membrane_proposals",
    metadata,
    _case(key=True),
    Column("number", Integer, primary_key=True),
    Column("body", JSON, nullable=False),
    Column("first_digest", Text),  # If a migration has rewritten the body: the digest that its grant and card name.
)

grants = Table(
    "membrane_grants",
    metadata,
    _case(key=True),
    Column("proposal", Integer, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
)

effects = Table(
    "membrane_effects",
    metadata,
    Column("id", Text, primary_key=True),
    _case(),
    Column("graph", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("seq", Integer, nullable=False, server_default="0"),
    Column("attempt", Integer, nullable=False),
    Column("proposal", Integer, nullable=False),
    Column("action", JSON, nullable=False),
    Column("irreversible", Boolean, nullable=False),
    Column("state", Text, nullable=False),
    Column("reference", Text),
    Column("detail", Text, nullable=False),
    Column("result", JSON),
    Column("sends", Integer, nullable=False),
    Column("vouched", Boolean, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("sent_at", Moment, nullable=False),
    Column("check_at", Moment),
    UniqueConstraint("case", "name", "attempt"),
    Index("membrane_effects_to_check", "check_at"),
    Index("membrane_effects_by_state", "state"),
)

reservations = Table(
    "membrane_reservations",
    metadata,
    Column("effect", Text, ForeignKey("membrane_effects.id"), primary_key=True),
    Column("resource", Text, primary_key=True),
    Column("quantity", BigInteger, nullable=False),
    Column("held", Boolean, nullable=False),  # Until the effect is proven not to have happened.
    Column("created_at", Moment, nullable=False),
    Index("membrane_reservations_by_resource", "resource", "created_at"),
)

events = Table(
    "membrane_events",
    metadata,
    Column("seq", Serial, primary_key=True),
    _case(),
    Column("at", Moment, nullable=False),
    Column("kind", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("data", JSON, nullable=False),
    Index("membrane_events_by_case", "case"),
)

tool_calls = Table(
    "membrane_tool_calls",
    metadata,
    _case(key=True),
    Column("identity", Text, unique=True),
    Column("slot", Text, nullable=False),
    Column("whose", Text, nullable=False),
    Column("thread", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("origin", JSON, nullable=False),
    Column("kept", JSON(none_as_null=True)),
    Column("result", JSON(none_as_null=True)),
    Column("expires_at", Moment),
    Column("told", Text),
    Column("reported", Text),
    Column("is_open", Boolean, nullable=False),
    Column("is_watched", Boolean, nullable=False),
    Index("membrane_tool_calls_open", "thread", "is_open"),
    Index("membrane_tool_calls_by_message", "thread", "message"),
    Index("membrane_tool_calls_watched", "is_watched"),
    Index("membrane_tool_calls_expiring", "expires_at"),
)

payouts = Table(
    "membrane_payouts",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("effect", Text, ForeignKey("membrane_effects.id"), nullable=False, unique=True),
    Column("batch", Integer),
    Column("state", Text, nullable=False),
    Column("note", Text, nullable=False),
    Index("membrane_payouts_by_batch", "batch"),
)

# What it takes to read an export's cells: its header, its settings and its spelling.
order_tables = Table(
    "membrane_order_tables",
    metadata,
    Column("id", Text, primary_key=True),  # A digest of the body and of the source's name.
    Column("body", Text, nullable=False),
)

orders = Table(
    "membrane_orders",
    metadata,
    Column("key", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("email", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("serial", Text, nullable=False, server_default=""),  # The key, as a spreadsheet would leave it.
    # With these two, the body is the order's cells. Without them, it is the order, already read.
    Column("table_id", Text),
    Column("fingerprint", Text),  # Of the body. None too while a file that seems cut short lacks the order.
    Index("membrane_orders_by_customer", "source", "email"),
    Index("membrane_orders_by_serial", "serial"),
)

# What an export once showed of a refund or a cancellation, where a later import of that file showed less.
earlier_orders = Table(
    "membrane_earlier_orders",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("serial", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("email", Text, nullable=False),
    Column("body", Text, nullable=False),
    Index("membrane_earlier_orders_by_serial", "serial"),
)

users = Table(
    "membrane_users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("limit", JSON),
    Column("password", Text),
)

tokens = Table(
    "membrane_tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("user", Text, ForeignKey("membrane_users.name"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("expires_at", Moment),
)

tracks = Table(
    "membrane_tracks",
    metadata,
    Column("key", Text, primary_key=True),
    Column("track", JSON, nullable=False),
    Column("reviewed", Integer, nullable=False),
    Column("changed", Integer, nullable=False),
    Column("used_at", Moment, nullable=False),
    Column("basis", Text),  # A digest of the policy and the judge's set-up, when it was last used.
)

reviews = Table(
    "membrane_reviews",
    metadata,
    _case(key=True),
    Column("proposal", Integer, nullable=False),
    Column("track", Text, ForeignKey("membrane_tracks.key"), nullable=False),
    Column("due_at", Moment),  # Set while it is an open audit.
    Column("upheld", Boolean),
    Index("membrane_reviews_due", "due_at"),
)

memory = Table(
    "membrane_memory",
    metadata,
    Column("id", Text, primary_key=True),
    Column("graph", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("text", Text, nullable=False),
    _case(),
    Column("by", Text, nullable=False),
    Column("live_since", Integer),
    Column("vector", LargeBinary),  # Only an index: a search fills in what is missing.
    Column("created_at", Moment, nullable=False),
    Index("membrane_memory_by_owner", "graph", "owner"),
)

# Each case's words. The full-text index over them differs by database, and so only the migration names it.
search = Table(
    "membrane_search",
    metadata,
    Column("seq", Serial, primary_key=True, autoincrement=False),  # Its case's.
    Column("words", Text, nullable=False),
)

# A what-if leaves no trace in its case, but its model calls are paid for.
what_if_calls = Table(
    "membrane_what_if_calls",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("graph", Text, nullable=False),
    Column("at", Moment, nullable=False),
    Column("model", Text, nullable=False),
    Column("input_tokens", Integer, nullable=False),
    Column("output_tokens", Integer, nullable=False),
)

# What has been asked of the pages lately, for rate limits and to know a second click.
hits = Table(
    "membrane_hits",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("key", Text, nullable=False),  # A digest of the limit's name and of whom it binds.
    Column("expires_at", Moment, nullable=False),
    Index("membrane_hits_by_key", "key", "expires_at"),
    Index("membrane_hits_by_expiry", "expires_at"),
)

# How many lines this database has written to each journal. A journal that has more shows the database to be old.
journals = Table(
    "membrane_journals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("lines", BigInteger, nullable=False),
    Column("file", Text),  # Which copy of it has every line that this database has written to any. None if none has.
)

# What was done, or may have been, in a time that this database has lost. Each line stands under every key it bears on.
lost = Table(
    "membrane_lost",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("key", Text, nullable=False),  # A case's id, or a resource.
    Column("line", JSON, nullable=False),
    Index("membrane_lost_by_key", "key"),
)

# Small facts about the home itself: the pause switch, and how far each source has been read.
marks = Table(
    "membrane_marks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
