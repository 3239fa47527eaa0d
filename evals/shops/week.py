"""Sets a shop up from its policy page, and sends its week of mail through `support`."""

import contextlib
import io
import json
import os
import re
import shutil
import tomllib
from datetime import datetime
from email.message import EmailMessage
from email.utils import formataddr
from pathlib import Path
from unittest import mock

import tomli_w
from PIL import Image

from membrane import Desk
from membrane.cli.policy.drafts import draft
from membrane.home import STARTER
from membrane.policy.refund.story import dated

HERE = Path(__file__).parent
# The mails are text. One that says that it has a photo attached is given one.
_ATTACHED, _PHOTO = "attach|anbei|anhang|angehängt|joint|bijlage|allegat|adjunt", "photo|foto|pic|bild"
LIMIT = "300"  # For one remedy, in the shop's own currency, in euros and in dollars.


def set_up(name, folder, model_url):
    """As `membrane init` leaves it, at `auto`, with the model's draft adopted unedited. Returns what that printed."""
    source, config = HERE / name, tomllib.loads((STARTER / "membrane.toml").read_text(encoding="utf-8"))
    shop = json.loads((source / "shop.json").read_text(encoding="utf-8"))
    shutil.copytree(source / "pages", folder / "pages")
    shutil.copy(source / "policy.md", folder / "pages")
    shutil.copy(source / "orders.csv", folder)
    limit = dict.fromkeys([shop["currency"], "EUR", "USD"], LIMIT)
    config |= {"autonomy": "auto", "shop": {key: shop[key] for key in ("name", "email", "timezone")}}
    config["orders"]["file"], config["mail"]["trusted_receiver"] = "orders.csv", "mx.shop.example"
    config["refund"] |= {"auto_limit": limit, "daily_limit": {}, "customer_limit": {}}
    config["refund"] |= {"remedy_limits": dict.fromkeys(config["refund"]["remedy_limits"], limit)}
    config["refund"]["return_address"] = shop["return_address"]
    (folder / "membrane.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
    with mock.patch.dict(os.environ, _environ(model_url)), contextlib.redirect_stdout(io.StringIO()) as printed:
        draft(source / "policy.md", adopt=True, home=folder)
    return printed.getvalue()


def mails(name):
    return [json.loads(line) for line in (HERE / name / "mails.jsonl").read_text(encoding="utf-8").splitlines()]


def play(name, folder, model_url):
    """For each mail, what the desk did by itself. No person acts all week."""
    now, cases = [datetime.fromisoformat(mails(name)[0]["at"])], {}
    with Desk.open(folder, environ=_environ(model_url), clock=lambda: now[0]) as desk:
        for mail in mails(name):
            now[0], earlier = datetime.fromisoformat(mail["at"]), cases.get(mail["follows"])
            known = {effect.id for effect in desk.card(earlier).effects} if earlier else set()
            case = desk.submit("support", _as_sent(mail, desk))
            cases[mail["id"]], effects = case.id, [e for e in desk.card(case.id).effects if e.id not in known]
            is_decided = case.status not in ("needs_approval", "needs_review", "surrendered", "running")
            is_a_job = case.reason == "for_staff" and not any(e.action.tool == "answer_customer" for e in effects)
            yield {
                "id": mail["id"],
                "alone": is_decided or is_a_job,
                "status": f"{case.status}: {case.detail}",
                "actions": [e.action.text for e in effects if "body" not in e.action.args],
                "letters": [
                    f"To {e.action.args['to']}:\n{dated(e, zone(desk))}" for e in effects if "body" in e.action.args
                ],
            }


def zone(desk):
    return desk._services.settings.shop.timezone


def _as_sent(mail, desk):
    message, domain = EmailMessage(), mail["from"].partition("@")[2]
    message["Authentication-Results"] = f"mx.shop.example; dmarc=pass header.from={domain}"
    message["From"], message["To"] = formataddr((mail["name"], mail["from"])), desk._services.settings.shop.email
    message["Date"], message["Subject"] = datetime.fromisoformat(mail["at"]), mail["subject"]
    message["Message-ID"] = f"<{mail['id']}@example.com>"
    if mail["follows"]:
        message["In-Reply-To"] = f"<{mail['follows']}@example.com>"
    message.set_content(mail["text"])
    if all(re.search(rf"{words}|\.(jpe?g|png|heic)", mail["text"], re.IGNORECASE) for words in (_ATTACHED, _PHOTO)):
        Image.new("RGB", (8, 8)).save(photo := io.BytesIO(), "JPEG")
        message.add_attachment(photo.getvalue(), "image", "jpeg", filename="photo.jpg")
    return message.as_bytes()


def _environ(model_url):
    return {"MEMBRANE_MODEL": "recorded", "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": model_url}
