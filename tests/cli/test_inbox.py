def test_a_reviewer_answers_edits_and_approves(small_shop, run, membrane):
    order = small_shop.sell()
    (case,) = run(small_shop.form(order, reason="whim")).lines
    assert membrane("inbox", "list", "--json").lines == [case]

    def decide(verb, *options):
        (line,) = membrane("inbox", verb, case["case"], *options, "--by", "ann", "--json").lines
        return line["status"], line["amount"]

    assert decide("answer", "--clause", "wrong_item", "--item", "MUG=2", "--item", "POT") == ("needs_approval", "55.00")
    assert decide("edit", "--amount", "40") == ("needs_approval", "40.00")
    assert decide("approve") == ("refund_pending", "40.00")
    assert "Granted by ann." in membrane("show", case["case"]).out
    assert membrane("show", case["case"], "--json").lines[0]["grant"]["by"] == "ann"

    again = membrane("inbox", "reject", case["case"])
    assert (again.status, "is refund_pending" in again.err) == (1, True)
    assert membrane("inbox", "list").out == "Nothing waits for a person.\n"


def test_a_desk_can_be_paused_while_its_configuration_is_broken(small_shop, run, membrane):
    config = small_shop.folder / "membrane.toml"
    good = config.read_text()
    config.write_text("[")
    assert membrane("pause").status == 0
    config.write_text(good)
    assert run(small_shop.form(small_shop.sell())).lines[0]["reason"] == "paused"


def test_pause_and_resume(small_shop, run, membrane):
    membrane("pause")
    assert run(small_shop.form(small_shop.sell())).lines[0]["reason"] == "paused"
    assert membrane("resume", "--json").lines[0]["status"] == "refund_pending"
