"""Plays rows, and writes the table."""

import tempfile
from collections import Counter
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path

from evals.faults import (
    agent_faults,
    crashes,
    graph_faults,
    lanes,
    ledger_faults,
    own_graph,
    provider_faults,
    shop_faults,
    story_faults,
    woocommerce,
    workflow,
    world_faults,
)
from evals.faults.contenders import CONTENDERS, Agent, Guarded, Membrane
from evals.faults.help_desk import HelpDesk
from evals.faults.trial import Trial
from evals.peers.shopify import FakeShopify
from evals.peers.stripe import LocalStripe, StrictStripe
from evals.shop import Shop

_KINDS = (crashes, graph_faults, provider_faults, world_faults, ledger_faults, shop_faults, lanes, own_graph, workflow)
ROWS = [row for kind in (*_KINDS, story_faults, woocommerce) for row in kind.ROWS] + agent_faults.ROWS
PROVIDERS = {
    "strict": StrictStripe,
    "localstripe": LocalStripe,
    "shopify": FakeShopify,
    "woocommerce": woocommerce.provider,
}


def trial(row, contender, provider, postgres, *args):
    """The flaws that one trial shows, and what its play returned."""
    url = postgres and postgres.database()
    provider.latency = 0
    with ExitStack() as stack:
        if url:
            stack.callback(postgres.drop, url)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        played = Trial(contender, Shop(folder / "shop", url), provider, postgres)
        played.keep = stack.enter_context
        result = row.play(played, *args)
        return played.audit(), result


def play(row, contender, provider_name, postgres):
    """Each trial's flaws."""
    if row.of_an_agent:
        return [_agents_trial(row, contender, postgres)]
    with ExitStack() as stack:
        # localstripe is slow to start, and gives every payment an id of its own.
        shared = provider_name == "localstripe" and stack.enter_context(LocalStripe())

        def once(*boundary):
            with nullcontext(shared) if shared else PROVIDERS[provider_name]() as provider:
                return trial(row, contender, provider, postgres, *boundary)

        if not row.enumerated:
            return [once()[0] for _ in range(row.trials)]
        flaws, whole = once()
        assert not flaws and not whole.error, f"It fails with no fault: {flaws or whole.error}"
        trials = []
        for boundary in (boundary for boundary in whole.boundaries if boundary[1] not in row.skipped):
            flaws, result = once(boundary)
            assert result.killed, f"It never reached {boundary}: {result.error}"
            trials.append({f"{flaw} {boundary}" for flaw in flaws} if contender is Membrane else flaws)
        return trials


def _agents_trial(row, contender, postgres):
    url = postgres and postgres.database()
    with ExitStack() as stack:
        if url:
            stack.callback(postgres.drop, url)
        home = Shop(Path(stack.enter_context(tempfile.TemporaryDirectory()), "home"), url)
        row.play(desk := stack.enter_context(closing(HelpDesk(home, is_stock=contender is Agent))))
        return desk.audit()


def jobs(rows, database):
    for row in rows:
        for provider in row.providers if database in row.databases else ():
            everyone = CONTENDERS if row.baselines and provider != "shopify" else [Membrane]
            for contender in (Guarded, Agent) if row.of_an_agent else everyone:
                yield row, contender, provider


def table(rows, results):
    """`results` has the trials of both databases under each row's title, contender and provider."""
    lines = [["Fault", *(contender.title for contender in CONTENDERS)], ["---"] * (1 + len(CONTENDERS))]
    for row in rows:
        cells = [_cell({p: results.get((row.title, c, p)) for p in PROVIDERS}) for c in CONTENDERS]
        lines.append([row.title, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(by_provider):
    played = [trials for trials in by_provider.values() if trials]
    if not played:
        return ""
    flaws = Counter(flaw for trials in played for flaws in trials for flaw in flaws)
    if not flaws:
        return f"0/{sum(map(len, played))}"
    counts = " · ".join(f"{sum(map(bool, trials))}/{len(trials)}" for trials in played)
    return f"**{counts}** {', '.join(flaw for flaw, _ in flaws.most_common())}"
