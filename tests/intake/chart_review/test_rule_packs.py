import re
from pathlib import Path

import pytest

from membrane.errors import ConfigError
from membrane.intake.chart_review.rule_packs import SHIPPED, load_packs
from membrane.policy.chart_review.checks.rules import check
from membrane.policy.chart_review.checks.structure import structure
from membrane.state.chart_review.chart import Known


def test_the_manuals_pack_adds_a_heading_and_a_deadline(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/reference/chart-rules.md").read_text(encoding="utf-8")
    example = next(block for block in re.findall(r"```toml\n(.*?)```", manual, re.S) if "[sections]" in block)
    (path := tmp_path / "ours.toml").write_text(example, encoding="utf-8-sig")
    packs = load_packs([*SHIPPED, path])
    text = "Discharge summary\nDischarged: 2026-10-02 10:00\nWritten: 2026-10-05 10:00\nWhat happened: Recovered."
    findings = check(text, structure(text, Known(), packs), Known(), packs)
    assert "deadline_discharge_summary" in {finding.rule for finding in findings}
    assert not any("Hospital course" in finding.message for finding in findings)


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"[rules", "not valid TOML"),
        ('name = "本院"'.encode("gbk"), "Save it as UTF-8"),
        (b"#" * (10**6 + 1), "over 1 MB"),
        (b"[rules.laterality]\nseverty = 'low'", "severity"),
        (b"[rules.laterality]\nseverity = 'grave'", "severity"),
        (b"[rules.lateralty]\nenabled = false", "Did you mean laterality"),
        (b"[kinds.visit]\nrequires = ['plna']", "Did you mean plan"),
        (b"[fields]\nplan = ['Plan']", "both a section and a field"),
        (b"[sections]\nplan = [' - ']", "sections.plan"),
        (b"[vitals.sugar]\nlabels = ['glucose']", "scales is missing"),
        (b"[vitals.pulse]\nscales = [{low = 9, high = 1}]", "low must be below high"),
        (b"[rules.late]\ndeadline = {kind = 'visit', after = ['seen'], hours = 1}", "needs a message"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_pack_is_refused_by_name_with_its_cause(tmp_path, data, why):
    (path := tmp_path / "ours.toml").write_bytes(data)
    with pytest.raises(ConfigError, match=f"ours.toml.*{why}"):
        load_packs([SHIPPED[0], path])


def test_a_missing_pack_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="can't be read"):
        load_packs([tmp_path / "none.toml"])
