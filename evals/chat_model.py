"""python -m evals.chat_model [COUNT]: 50 mails, or COUNT, through the model in MEMBRANE_MODEL, at the auto level.

It prints how they ended. It reads OPENAI_API_KEY and OPENAI_BASE_URL. Refunds go on a throwaway payout list.
"""

import json
import os
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from evals.shop import Shop
from membrane.judges.providers import for_models

MAILS = Path(__file__).parent / "data" / "refund_mails_test.jsonl"


def main():
    if not os.environ.get("MEMBRANE_MODEL"):
        sys.exit("Set MEMBRANE_MODEL and OPENAI_API_KEY, and OPENAI_BASE_URL for a local server.")
    mails = random.Random(1).sample([json.loads(line) for line in MAILS.read_text("utf-8").splitlines()], 50)
    lanes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder))
        shop.environ = for_models(os.environ)
        shop.configure(models={"max_tokens": 400, "timeout": 300})
        with shop.open() as desk:
            for mail in mails[: int(sys.argv[1]) if sys.argv[1:] else None]:
                order = shop.sell()
                text, subject = (re.sub(r"\d{3,}", order.number[1:], mail[part]) for part in ("text", "subject"))
                case = desk.submit("refund", shop.mail(order.email, text, subject=subject))
                clause = "" if case.clause is None else "right" if case.clause == mail["label"] else "wrong"
                lanes[case.status, case.reason, clause] += 1
            moved = sum(row.action.money.amount for row in desk.payouts())
    print("| Status | Reason | Clause | Mails |\n| --- | --- | --- | --- |")
    for (status, reason, clause), count in lanes.most_common():
        print(f"| `{status}` | `{reason}` | {clause} | {count} |")
    print(f"\nPaid with no person: {moved} USD.")


if __name__ == "__main__":
    main()
