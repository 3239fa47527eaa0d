"""Each built-in graph, put together with the services that it needs."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from membrane.errors import ConfigError
from membrane.runtime import loader as own
from membrane.runtime.kit import Kit
from membrane.state.base import digest
from membrane.tools.connectors import Connectors
from membrane.tools.refund.tools import RefundTools
from membrane.tools.tiers import Tool


class NewKit(Protocol):
    def __call__(self, policy: str, source: Callable[[], str | None] = ...) -> Kit:
        """`policy` is a digest of the rules that the graph decides by."""


def refund(parts: Connectors, new_kit: NewKit) -> Kit:
    from membrane.graphs.refund import refund

    kit = new_kit(_refund_policy(parts), parts.source_for_new_cases)
    kit.shell.executor.register(*_refund_tools(parts).all())
    refund(kit, parts.home.templates())
    return kit


def support(parts: Connectors, new_kit: NewKit) -> Kit:
    from membrane.graphs.support import support
    from membrane.policy.support.questions import CATEGORIES, INVESTIGATE, PROPOSE
    from membrane.tools.support.tools import SupportTools

    policy = digest([_refund_policy(parts), INVESTIGATE, PROPOSE, CATEGORIES, parts.settings.models.small])
    kit = new_kit(policy, parts.source_for_new_cases)
    kit.shell.executor.register(*SupportTools(_refund_tools(parts)).all())
    support(kit, parts.home.templates())
    return kit


def tasks(parts: Connectors, new_kit: NewKit) -> Kit:
    from membrane.graphs.tasks import tasks
    from membrane.nodes.tasks.office import Office
    from membrane.tools.tasks.api import api_tool
    from membrane.tools.tasks.mail import mail_tools
    from membrane.tools.tasks.queries import Queries

    settings, templates = parts.settings.tasks, parts.home.workflows()
    loaded = {target: own.load(target, parts.home.folder) for target in settings.skills}
    rules = [settings.plain(), [template.plain() for _, template in templates.values()]]
    kit = new_kit(digest([rules, [source for _, source in loaded.values()]]))
    register = kit.shell.executor.register
    register(*mail_tools(parts.settings, parts.mailer()))
    if settings.database:
        register(*Queries(settings.database, parts.task_database).all())
    for name, endpoint in settings.endpoints.items():
        token = partial(parts.secret, endpoint.token_env or "", f"[tasks.endpoints.{name}]")
        register(api_tool(name, endpoint, token, kit.shell.screen))
    kit.memory()
    for target, (declare, _) in loaded.items():
        with own.explained(target):
            declare(kit)
    environment = parts.environ.get("MEMBRANE_ENVIRONMENT", "").strip().lower() or settings.environment
    tasks(kit, Office.open(kit.shell, templates, environment))
    return kit


def research(parts: Connectors, new_kit: NewKit) -> Kit:
    from membrane.graphs.research import research
    from membrane.policy.research.questions import INSTRUCTIONS
    from membrane.tools.research.tools import SEARCH_SOURCES, research_tools, source_name

    kit = new_kit(digest(INSTRUCTIONS), lambda: source_name(parts.documents(), parts.home.folder))
    for target in parts.settings.research.tools:
        with own.explained(target):
            own.load(target, parts.home.folder)[0](kit)
    tools = kit.shell.executor.tools
    for name, tool in tools.items():
        if not (isinstance(tool, Tool) and tool.parameters and "query" in tool.parameters.model_fields):
            raise ConfigError(f"The research tool {name} must be declared with kit.tool, and take a `query`.")
    names = [SEARCH_SOURCES, *tools, kit.memory()[0]]
    kit.shell.executor.register(*research_tools(parts.home.folder, parts.home.storage, parts.embedder()))
    research(kit, {name: " ".join(tools[name].description.split())[:300] for name in names})
    return kit


def chart_review(parts: Connectors, new_kit: NewKit) -> Kit:
    from membrane.graphs.chart_review import chart_review
    from membrane.intake.chart_review.rule_packs import SHIPPED, load_packs
    from membrane.nodes.chart_review.files import RecordFiles
    from membrane.policy.chart_review.review.questions import CHECK, READ
    from membrane.tools.chart_review.reports import ReviewReports

    settings, shipped = parts.settings, {path.stem: path for path in SHIPPED}
    packs = load_packs([shipped.get(name) or parts.home.folder / name for name in settings.chart_review.packs])
    named = parts.environ.get("MEMBRANE_MODEL") or settings.models.strong or settings.models.small
    withheld = bool(named) and settings.privacy.keeps_from_remote_model("chart_review") and not parts.model_is_local
    files = RecordFiles(packs, settings.chart_review.encoding, None if withheld else named, withheld)
    rules = digest([files.model, *(pack.plain() for pack in packs)])
    kit = new_kit(digest([rules, READ, CHECK]), lambda: rules)
    reports = ReviewReports(parts.home.folder, parts.db)
    kit.shell.executor.register(reports.tool())
    chart_review(kit, files, reports.sum_up)
    return kit


def users_own(target: str, parts: Connectors, new_kit: NewKit) -> Kit:
    build, policy = own.load(target, parts.home.folder)
    kit = new_kit(policy)
    with own.explained(target):
        build(kit)
        kit.definition().compile()
    return kit


def _refund_policy(parts: Connectors) -> str:
    return digest(parts.settings.refund.model_dump(mode="json", include={"policy_version", "clauses"}))


def _refund_tools(parts: Connectors) -> RefundTools:
    return RefundTools(
        db=parts.db,
        settings=parts.settings,
        source=lambda case: parts.source(case.source),
        payers=parts.payers(),
        mailer=parts.mailer(),
    )
