"""Measures a light install against LangChain's, and runs the refund desk in one with no extra.

It needs only the standard library and pip. It exits with 1 if the install is three times LangChain's size, or if the
desk goes wrong.
"""

import csv
import json
import os
import re
import subprocess
import sys
import urllib.parse
import urllib.request
import venv
from base64 import b64decode
from collections.abc import Sequence
from email.message import EmailMessage
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
MOST = 3  # Times LangChain's size.

PHOTO = b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
EXPORT = """\
Name,Email,Financial Status,Fulfilled at,Currency,Subtotal,Shipping,Taxes,Tax 1 Name,Tax 1 Value,Total,\
Refunded Amount,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku
#1001,ada@example.com,paid,2026-03-02 10:00:00 +0000,USD,40.00,5.00,3.20,State Tax 8%,3.20,48.20,0.00,2,Mug,20.00,MUG
"""
WORDS = "One of the two mugs was in pieces."


def install(folder: Path, requirement: str) -> Path:
    """A fresh environment. It has no pip of its own, which would count on both sides and flatter the ratio."""
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", str(folder), "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--compile", "-c", "constraints.txt", requirement], cwd=ROOT, check=True)
    return folder


def megabytes(folder: Path, *, bytecode: bool) -> float:
    files = [path for path in (folder / "lib").rglob("*") if path.is_file()]
    return sum(path.stat().st_size for path in files if bytecode or path.suffix != ".pyc") / 10**6


def run_the_desk(membrane: Sequence[str], folder: Path) -> None:
    """Takes an HTML mail with a photo to a paid refund, by way of the command line and the web inbox."""
    environ = {name: value for name, value in os.environ.items() if not name.startswith(("MEMBRANE_", "LANG"))}
    environ |= {"MEMBRANE_HOME": "shop", "XDG_STATE_HOME": str(folder / "state"), "PYTHONUNBUFFERED": "1"}

    def run(*args: str) -> str:
        done = subprocess.run([*membrane, *args], cwd=folder, env=environ, capture_output=True, text=True)
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout

    (folder / "orders.csv").write_text(EXPORT)
    (folder / "ada.eml").write_bytes(_mail())
    run("init", "shop", "--no-questions")
    doctor = run("doctor", "--orders", "orders.csv")
    assert '".[embedded]"' in doctor and '".[photos]"' in doctor, doctor

    case = json.loads(run("run", "refund", "ada.eml", "--orders", "orders.csv", "--json"))
    assert (case["status"], case["order"], case.get("suggestions") or []) == ("needs_review", "#1001", []), case
    run("inbox", "answer", case["case"], "--clause", "damaged_in_transit", "--item", "MUG=1")

    serve = [*membrane, "serve", "--port", "0"]
    with subprocess.Popen(serve, cwd=folder, env=environ, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            link = next(found[0] for line in server.stdout if (found := re.search(r"http\S+sign-in\S+", line)))
            _approve(link, case["case"])
        finally:
            server.terminate()

    run("payouts", "export", "batch.csv")
    (payout,) = csv.DictReader((folder / "batch.csv").read_text("utf-8-sig").splitlines())
    assert payout["amount"] == "21.60", payout
    assert json.loads(run("payouts", "paid", "--batch", "1", "--json"))["status"] == "refunded"
    assert not any(PHOTO in file.read_bytes() for file in (folder / "shop").rglob("*") if file.is_file())


def _mail() -> bytes:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "ada@example.com", "support@shop.example", "Order #1001"
    mail["Date"] = "Thu, 05 Mar 2026 09:30:00 +0000"
    mail.set_content(f"<html><body><p>{WORDS}</p></body></html>", subtype="html")
    mail.add_attachment(PHOTO, maintype="image", subtype="gif", filename="mug.gif")
    return mail.as_bytes()


def _approve(link: str, case: str) -> None:
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    browser.open(link, timeout=60).close()
    address = urllib.parse.urljoin(link, f"/cases/{case}")
    with browser.open(address, timeout=60) as response:
        card = response.read().decode()
    assert all(text in card for text in (WORDS, "mug.gif", "21.60")), card
    fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', card))
    browser.open(f"{address}/approve", urllib.parse.urlencode(fields).encode(), timeout=60).close()


def main() -> int:
    with TemporaryDirectory() as scratch:
        theirs, ours = install(Path(scratch, "langchain"), "langchain"), install(Path(scratch, "agent"), ".[agent]")
        ratios = []
        for name, bytecode in [("Without bytecode", False), ("With bytecode", True)]:
            size, baseline = megabytes(ours, bytecode=bytecode), megabytes(theirs, bytecode=bytecode)
            ratios.append(size / baseline)
            print(f"{name}: .[agent] {size:.0f} MB, langchain {baseline:.0f} MB, ratio {size / baseline:.2f}")
        subprocess.run([ours / "bin/python", "-c", "import membrane.middleware"], cwd=scratch, check=True)
        run_the_desk([str(install(Path(scratch, "bare"), ".") / "bin/membrane")], Path(scratch))
        print("With no extra, a mail and an export led to the right refund.")
    if max(ratios) >= MOST:
        print(f"The install must stay under {MOST} times LangChain's. Move a library into an extra.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
