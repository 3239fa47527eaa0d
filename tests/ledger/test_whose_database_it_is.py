"""A home works only with its own database."""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from membrane import ConfigError, DecisionError
from tests.ledger.conftest import URL, lose_the_database, pay_a_batch, restore

on_sqlite = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("shop", [pytest.param("postgres", marks=pytest.mark.slow)], indirect=True)


@pytest.fixture
def paid(shop):
    """The form of a refund that finance has paid."""
    with shop.open() as desk:
        desk.submit("refund", form := shop.form(shop.sell()))
        pay_a_batch(desk)
    return form


def test_an_empty_database_is_refused_by_every_command_and_by_the_doctor(shop, paid, request):
    lose_the_database(shop, request)
    for command in (["forget", paid["email"]], ["payouts", "export"], ["pause"]):
        done = shop.run(*command)
        assert (done.returncode, "it is empty" in done.stderr, "membrane restore" in done.stderr) == (2, True, True)
    assert "failed   database" in shop.run("doctor").stdout


@on_sqlite
def test_naming_postgres_does_not_start_a_second_ledger(shop, paid, postgres):
    shop.environ[URL] = postgres.database()
    with pytest.raises(ConfigError, match=r"ledger is in SQLite\. Unset the variable"):
        shop.open()
    (shop.folder / ".membrane-journal").unlink()  # As in a home that the last release wrote.
    with pytest.raises(ConfigError, match="ledger is in SQLite"):
        shop.open()
    del shop.environ[URL]
    with shop.open() as desk:
        assert desk.submit("refund", paid).status == "refunded"


@on_postgres
def test_a_shell_without_the_variable_erases_nothing(shop, paid):
    del shop.environ[URL]
    done = shop.run("forget", paid["email"])
    assert (done.returncode, "Set MEMBRANE_DATABASE_URL" in done.stderr, len(shop.outbox())) == (2, True, 2)


def test_another_homes_database_is_refused(shop, paid, elsewhere, request):
    other = elsewhere(shop.environ.get(URL) and request.getfixturevalue("postgres").database())
    with other.open() as desk:
        desk.submit("refund", paid)
    if URL in shop.environ:
        shop.environ[URL] = other.environ[URL]
    else:
        shutil.copy(other.folder / ".membrane/membrane.db", shop.folder / ".membrane")
    with pytest.raises(ConfigError, match="another home's"):
        shop.open()


@on_postgres
def test_a_new_shop_does_not_take_over_the_database_that_its_shell_names(shop, paid, elsewhere):
    other = elsewhere(shop.environ[URL])
    other.config = other.config | {"shop": {"name": "Other", "email": "help@other.example"}}
    other.configure()
    with pytest.raises(ConfigError, match="holds the ledger of"):
        other.open()


@on_postgres
def test_several_machines_share_one_postgres(shop, paid, elsewhere, another_machine):
    forms = [shop.form(shop.sell()) for _ in range(8)]
    with shop.open() as first:
        another_machine()
        with elsewhere(shop.environ[URL]).open() as second, ThreadPoolExecutor() as pool:
            cases = [*pool.map(lambda desk, form: desk.submit("refund", form), [first, second] * 4, forms)]
            assert {case.status for case in cases} == {"refund_pending"}
            assert [row.batch for row in second.export_payouts()] == [2] * 8
    with shop.open() as again:
        assert (again.reconcile(), again.export_payouts()) == ([], [])


def test_a_home_that_has_done_nothing_may_change_its_database(shop, request):
    shop.sell()
    shop.open().close()
    lose_the_database(shop, request)
    with shop.open() as desk:
        assert desk.submit("refund", shop.form(shop.sell())).status == "refund_pending"


@on_sqlite
def test_a_ledger_can_be_given_up_as_the_guide_says(shop, paid):
    shutil.rmtree(shop.folder / ".membrane")
    (shop.folder / ".membrane-journal").unlink()
    with shop.open() as desk:
        assert desk.submit("refund", shop.form(shop.sell())).status == "refund_pending"


@on_sqlite
@pytest.mark.parametrize("move", [os.rename, shutil.copytree])
def test_a_home_goes_on_working_in_another_folder(shop, paid, move):
    move(shop.folder, shop.folder.with_name("moved"))
    shop.folder = shop.folder.with_name("moved")
    with shop.open() as desk:
        assert desk.submit("refund", shop.form(shop.sell())).status == "refund_pending"


@on_sqlite
def test_a_container_that_keeps_only_the_home_goes_on_working(shop, paid, another_machine):
    for _ in range(2):
        another_machine()
        with shop.open() as desk:
            assert desk.submit("refund", shop.form(shop.sell())).status == "refund_pending"


@on_sqlite
def test_a_copy_on_another_machine_waits_for_a_person(shop, paid, another_machine):
    shop.folder = shutil.copytree(shop.folder, shop.folder.with_name("copy"))
    another_machine()
    with shop.open() as desk, pytest.raises(DecisionError, match="a copy from elsewhere"):
        desk.export_payouts()


@on_sqlite
def test_a_torn_last_line_is_passed_over(shop, paid):
    with (shop.folder / ".membrane-journal").open("a") as journal:
        journal.write('\n{"number": 99, "datab')
    for _ in range(2):
        with shop.open() as desk:
            assert desk.submit("refund", shop.form(shop.sell())).status == "refund_pending"


@on_sqlite
def test_a_journal_says_nothing_of_a_person(shop, paid):
    journal = (shop.folder / ".membrane-journal").read_text()
    assert "#1001" in journal and "example.com" not in journal and "broken" not in journal


def open_to_others(folder):
    data = [*folder.glob(".membrane/*.db*"), *folder.glob("outbox/*"), folder / ".membrane-journal"]
    data += [folder / ".membrane", folder / "outbox"]
    return [path.name for path in data if stat.S_IMODE(path.stat().st_mode) & 0o077]


@on_sqlite
def test_nobody_else_can_read_a_new_homes_data_or_an_old_ones(shop, paid):
    assert open_to_others(shop.folder) == []
    for path in [*shop.folder.glob(".membrane/*.db"), *shop.folder.glob("outbox/*")]:
        path.chmod(0o644)
        path.parent.chmod(0o755)
    with shop.open():
        assert open_to_others(shop.folder) == []


@on_sqlite
def test_a_folder_that_is_shared_with_a_group_stays_so(shop, paid):
    (shop.folder / "outbox").chmod(0o750)
    with shop.open() as desk:
        desk.submit("refund", shop.form(shop.sell()))
    newest = max((shop.folder / "outbox").iterdir(), key=lambda path: path.stat().st_mtime_ns)
    assert stat.S_IMODE(newest.stat().st_mode) == 0o640


def test_no_machine_goes_on_in_a_database_that_was_moved_out_of(shop, paid, elsewhere, another_machine, tmp_path):
    form = shop.form(shop.sell())
    other = elsewhere(shop.environ[URL]) if URL in shop.environ else shop
    with other.open() as running:
        running.submit("refund", form)
        assert shop.run("backup", "--move", tmp_path / "new/move").returncode == 0
        with pytest.raises(ConfigError, match="retired"):
            running.export_payouts()
    assert "retired" in other.run("payouts", "export").stderr
    assert [shop.run("backup", *flag, tmp_path / "again").returncode for flag in ([], ["--move"])] == [2, 0]
    for file in ("new/move", "again"):
        another_machine()
        restore(new := elsewhere(), tmp_path / file)
        with new.open() as desk:
            assert len(list(desk.cases())) == 2


@on_sqlite
def test_a_copy_from_before_a_move_does_not_revive_the_old_database(shop, paid, tmp_path):
    copy = shutil.copytree(shop.folder, tmp_path / "copy")
    assert shop.run("backup", "--move", tmp_path / "move").returncode == 0
    shutil.rmtree(shop.folder)
    shutil.copytree(copy, shop.folder)
    with shop.open() as desk, pytest.raises(DecisionError, match="from before `membrane backup --move`"):
        desk.export_payouts()
