import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from membrane import ConfigError, DatabaseError
from tests.ledger.conftest import URL, lose_the_database, pay_a_batch, restore

on_sqlite = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


@pytest.fixture
def file(shop, tmp_path):
    with shop.open() as desk:
        desk.submit("refund", shop.form(shop.sell(), id="listed"))
        desk.submit("refund", shop.form(shop.sell(), id="card", reason="not_received"))
    assert shop.run("backup", tmp_path / "backup").returncode == 0
    return tmp_path / "backup"


def test_a_desk_that_has_done_nothing_since_carries_on_at_once(shop, file, request):
    lose_the_database(shop, request)
    said = restore(shop, file)
    assert ("Nothing is unaccounted for" if URL in shop.environ else "Nothing has been done since") in said
    with shop.open() as desk:
        if URL in shop.environ:  # Another machine may have joined it.
            desk.resume()
        assert desk.approve("card").status == "refund_pending"
        assert desk.submit("refund", shop.form(shop.sell())).status == "refund_pending"
        assert [row.batch for row in desk.export_payouts()] == [1] * 3


def test_one_that_has_gone_on_is_paused_and_loses_no_batch(shop, file, request):
    with shop.open() as desk:
        pay_a_batch(desk)
    lose_the_database(shop, request)
    assert "the desk is paused" in restore(shop, file)
    with shop.open() as desk:
        assert desk.approve("card").reason == "paused"
        desk.resume()
        assert (desk.case("listed").status, [row.batch for row in desk.export_payouts()]) == ("refunded", [2])
    assert len(shop.outbox()) == 3


@on_sqlite
def test_after_a_move_the_old_database_is_refused_even_by_a_desk_that_has_it_open(shop, file, postgres):
    with shop.open() as old:
        shop.environ[URL] = postgres.database()
        restore(shop, file)
        with pytest.raises(DatabaseError, match="moved to another database"):
            old.export_payouts()
    del shop.environ[URL]
    with pytest.raises(ConfigError, match=r"moved out of.* in Postgres\. Set MEMBRANE_DATABASE_URL"):
        shop.open()


@pytest.mark.parametrize("shop", [pytest.param("postgres", marks=pytest.mark.slow)], indirect=True)
def test_a_machine_that_joined_after_the_backup_leaves_every_open_case_in_doubt(
    shop, file, elsewhere, another_machine, monkeypatch, request
):
    own = os.environ["XDG_STATE_HOME"]
    another_machine()
    with elsewhere(shop.environ[URL]).open() as second:
        pay_a_batch(second)
    monkeypatch.setenv("XDG_STATE_HOME", own)
    shop.open().close()
    lose_the_database(shop, request)
    assert "No journal here is sure" in restore(shop, file)
    with shop.open() as desk:
        desk.resume()
        assert desk.export_payouts() == []


def test_trying_a_backup_out_in_another_home_does_not_disturb_the_first(shop, file, elsewhere):
    with shop.open() as desk:
        pay_a_batch(desk)
    assert "the desk is paused" in restore(elsewhere(), file)
    with shop.open() as desk:
        assert desk.approve("card").status == "refund_pending"


def test_a_backup_is_of_one_instant_while_cases_run(shop, tmp_path, elsewhere):
    forms = [shop.form(shop.sell()) for _ in range(12)]
    with shop.open() as desk, ThreadPoolExecutor(2) as pool:
        running = [pool.submit(desk.submit, "refund", form) for form in forms]
        done = running[3].result()
        desk.backup(tmp_path / "backup")
    restore(new := elsewhere(), tmp_path / "backup")
    with new.open() as desk:
        assert desk.case(done.id).status == "refund_pending"
        desk.resume()
        assert {desk.submit("refund", form).status for form in forms} == {"refund_pending"}
        assert (len(desk.payouts()), new.outbox()) == (12, [])


@on_sqlite
def test_nothing_is_overwritten_and_only_a_backup_is_restored(shop, file, elsewhere, tmp_path):
    def refusal(home, *command):
        done = home.run(*command)
        assert (done.returncode, "Traceback" in done.stderr) == (2, False)
        return done.stderr

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "exists already" in refusal(shop, "backup", file)
    assert "can't be written" in refusal(shop, "backup", file / "no folder")
    assert "only into an empty database" in refusal(shop, "restore", file)
    (tmp_path / "cut").write_bytes(file.read_bytes()[:50_000])
    new = elsewhere()
    for other in (tmp_path / "cut", shop.folder / "orders.csv", shop.folder / ".membrane/membrane.db"):
        assert "is damaged, or is not a file that" in refusal(new, "restore", other)
    with new.open() as desk:
        desk.submit("refund", new.form(shop.sell()))
    shutil.rmtree(new.folder / ".membrane")
    assert "backup of another home" in refusal(new, "restore", file)
