"""The whole policy, for its owner to read."""

from membrane.cli.output import say
from membrane.policy.refund.plain_words import effects_of, promises_of, terms_of, tests_of
from membrane.settings import Settings


def print_policy(settings: Settings) -> None:
    policy = settings.refund
    say("Clauses", "bold")
    for name, clause in policy.clauses.items():
        say(f"\n{name}: {clause.text}\n  {terms_of(clause)}")
    if sale := policy.final_sale:
        goods = " or ".join([*(f"the SKU {sku}" for sku in sale.skus), *(f"the tag {tag}" for tag in sale.tags)])
        say(f"\nGoods with {goods or 'no SKU and no tag'} are final sale, under {' and '.join(sale.clauses)}.")
    if settings.orders.prices_include_tax:
        say("\nPrices include their tax.")
    if policy.rules:
        say("\nRules. They apply in this order, and a later one overrides an earlier one.", "bold")
    for number, rule in enumerate(policy.rules, 1):
        source = f"\n  From your policy: “{rule.source}”" if rule.source else ""
        say(f"\n{number}. {rule.name}\n  {tests_of(rule.when)}\n  {effects_of(rule)}{source}")
    if promises := promises_of(settings.delivery):
        say("\nDelivery\n", "bold")
        say("\n".join(promises))
    if policy.jobs:
        say("\nJobs", "bold")
    for name, job in policy.jobs.items():
        reply = job.reply if isinstance(job.reply, str) else " / ".join(job.reply.values())
        parts = [f"{name}: {job.text}", job.task and f"Staff: {job.task}", reply and f"The customer is told: {reply}"]
        say("\n" + "\n  ".join(filter(None, parts)))
