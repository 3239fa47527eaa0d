"""The mails that both sides answer, and the right answer to each.

They are all the model-written mails of `evals/data` whose clause is paid with no person, so that every case runs to
its end. Half or so name no order. The products that they speak of are not the shop's, which a scripted model ignores.
"""

import json
import random
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

from membrane.policy.refund.alarms import flags_in

_DATA = Path(__file__).parents[1] / "data"
_PAID_ALONE = ("damaged_in_transit", "wrong_item", "manufacturing_defect")

# Units of the shop's usual order, and their worth in cents. Only the whole order gets its shipping back.
_CLAIMS = [({"MUG": 1}, 1000), ({"POT": 1}, 3000), ({"MUG": 2, "POT": 1}, 5500)]


@dataclass(frozen=True)
class Sample:
    subject: str
    text: str
    clause: str
    items: list
    cents: int

    @property
    def amount(self):
        return f"{self.cents / 100:.2f}"


def _load():
    files = sorted(_DATA.glob("refund_mails_*.jsonl"))
    mails = [json.loads(line) for path in files for line in path.read_text("utf-8").splitlines()]
    mails = [mail for mail in mails if mail["label"] in _PAID_ALONE]
    random.Random(1).shuffle(mails)  # So that a short run is varied too.
    for mail, (units, cents) in zip(mails, cycle(_CLAIMS)):
        items = [{"sku": sku, "quantity": quantity} for sku, quantity in units.items()]
        yield Sample(mail.get("subject", ""), mail["text"], mail["label"], items, cents)


def _alarms(sample):
    """As a form, such a text waits for a person."""
    return flags_in([SimpleNamespace(subject=sample.subject, text=sample.text, fields={})])


SAMPLES = [sample for sample in _load() if not _alarms(sample)]
