from membrane.policy.outgoing import OutgoingFilter
from membrane.policy.research.drafts import (
    as_markdown,
    criticised,
    for_the_writer,
    remarked,
    revised,
    unwritten,
    written,
)
from membrane.state.research.notes import Claim, Draft, Note

A, B, C = NOTES = [Note(source=f"{name}.md", quote=f"Quote {name}.", claim=f"Claim {name}.") for name in "abc"]


def draft(*claims, open_questions=(), remember=()):
    said = [{"text": text, "notes": notes} for text, *notes in claims]
    output = {"claims": said, "open_questions": open_questions, "remember": remember}
    return written(output, NOTES, "Why?", OutgoingFilter(["hunter2"]))


def objected(first, **why):
    return criticised(first, {"unsupported": [{"claim": int(n[1:]), "why": text} for n, text in why.items()]})


def marks(draft):
    return [(claim.flaw, claim.checked) for claim in draft.claims]


def test_the_writer_gets_each_tasks_first_note_first_and_each_quote_once():
    assert for_the_writer([[A, B], [], [C, A.model_copy(update={"claim": "Again."})]]) == ([A, C, B], 0)


def test_notes_that_do_not_fit_the_prompt_are_counted():
    chosen, left_out = for_the_writer([[Note(source="s", quote=f"{n:0499}", claim="")] for n in range(100)])
    assert (len(chosen), left_out) == (32, 68)


def test_a_claim_cites_only_notes_that_exist_and_is_marked_if_that_is_none():
    cited, uncited = draft(("One.", 2, 2, 0, -1, 4), ("Two.", 9), (" ", 1), ("One.", 2)).claims
    assert (cited.citations, cited.flaw) == ((B,), "")
    assert (uncited.citations, uncited.flaw) == ((), "It cites no note that exists.")


def test_a_draft_is_bounded():
    many = [f"{n} {'long ' * 500}" for n in range(50)]
    long = draft(*((text, 1) for text in many), open_questions=many, remember=many)
    assert (len(long.claims), len(long.open_questions), len(long.remember)) == (20, 10, 3)
    assert {len(text) for text in (long.claims[0].text, *long.open_questions, *long.remember)} == {600}


def test_no_secret_link_or_address_is_proposed_for_memory():
    proposed = [
        "It is hunter2.",
        "See https://other.example",
        "Ask eve@other.example",
        "",
        "Boxes help.",
        "Boxes help.",
    ]
    assert draft(remember=proposed).remember == ("Boxes help.",)


def test_a_critic_can_mark_a_claim_but_not_clear_one():
    judged = objected(draft(("One.", 1), ("Two.", 2), ("Three.", 3), ("Four.",)), n1="Too strong.", n2=" ", n9="Who?")
    flaws = ["Too strong.", "No quote supports it.", "", "It cites no note that exists."]
    assert marks(judged) == [(flaw, True) for flaw in flaws]


def test_a_repeated_claim_keeps_its_mark_and_a_changed_one_is_unchecked():
    first = remarked(objected(draft(("One.", 1, 2), ("Two.", 2), ("Three.", 3)), n1="No.", n3="No."), "Kept.", "Kept.")
    second = revised(first, draft(("One.", 2, 1), ("Two.", 2), ("Three, mended.", 3), ("Two.", 1)))
    assert (marks(second), second.remarks) == ([("No.", True), ("", True), ("", False), ("", False)], ("Kept.",))


def test_a_revision_loses_no_objection_to_a_full_stop_and_no_open_question():
    first = objected(draft(("One.", 1), open_questions=["How many?"]), n1="No.")
    second = revised(first, draft(("one", 1), open_questions=["When?"]))
    assert (marks(second), second.open_questions) == ([("No.", True)], ("How many?", "When?"))


def test_an_empty_revision_leaves_the_marked_draft():
    first = objected(draft(("One.", 1)), n1="No.")
    assert revised(first, draft()) == first


def test_with_no_writer_the_notes_are_the_claims():
    claims = unwritten([A, B.model_copy(update={"claim": ""})]).claims
    assert [(claim.text, claim.citations[0].source) for claim in claims] == [("Claim a.", "a.md"), ("Quote b.", "b.md")]


def test_the_markdown_numbers_each_quote_once_and_marks_what_is_in_doubt():
    claims = (
        Claim(text="Good.", citations=(B, A), checked=True),
        Claim(text="Bad.", citations=(A,), flaw="Too strong.", checked=True),
        Claim(text="New.", citations=(B,)),
    )
    assert as_markdown("Why?", Draft(claims=claims, open_questions=("When?",), remarks=("Short.",))).split("\n\n") == [
        "# Why?",
        "- Good. [1] [2]\n- Bad. [2] **UNSUPPORTED: Too strong.**\n- New. [1] *(not checked)*",
        "## Open questions",
        "- When?",
        "## Sources",
        '1. b.md: "Quote b."\n2. a.md: "Quote a."',
        "## Remarks",
        "- Short.\n",
    ]
    assert as_markdown("Why?", Draft()) == "# Why?\n\nNo claim could be made from the sources.\n"


def test_nobodys_words_become_a_citation_a_link_or_a_section():
    text = as_markdown("Why?", remarked(draft(("Sure [1] ![x](y) <b>",)), "a.txt\n## Sources"))
    assert r"- Sure \[1\] !\[x\](y) \<b> **UNSUPPORTED" in text
    assert "\n## Sources" not in text
