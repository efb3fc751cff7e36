"""The client's own figures in a comparison."""

import pytest

from pgcaliper.export.delivery import own_table
from pgcaliper.export.markdown import render_markdown
from pgcaliper.export.redaction import redacted
from pgcaliper.model.errors import Failure
from pgcaliper.model.report import ReportOptions
from pgcaliper.store.assessments import load_assessment
from pgcaliper.workflows.follow_up import parse_own_figure, with_baseline
from tests.support.command import UNTUNED, pgcaliper, pgcaliper_json


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("120ms", " 85.25 ms", ("120 ms", "85.25 ms", "−29%")),
        ("1,500", "3000 orders/min", ("1,500 orders/min", "3,000 orders/min", "+100%")),
        ("0%", "0.0004%", ("0%", "0.0004%", "")),
    ],
)
def test_a_figure_is_printed_as_it_was_entered(before, after, shown):
    assert own_table([parse_own_figure("p95", before, after)]).rows == (("p95", *shown),)


@pytest.mark.parametrize("typed", [(" ", "1", "2"), ("p95", "fast", "2"), ("p95", "1,5", "2"), ("p95", "1 s", "80 ms")])
def test_what_cannot_be_compared_is_refused(typed):
    with pytest.raises(Failure):
        parse_own_figure(*typed)


def test_figures_are_stored_printed_and_redacted(tmp_path):
    site, before, after = (tmp_path / name for name in ("site.toml", "before.pgcal", "after.pgcal"))
    site.write_text(UNTUNED)
    pgcaliper("assess", "--describe", site, "-o", before)
    figure = "--figure", "Quillfeather p95", "120ms", "85ms"
    assert "120 ms  85 ms" in pgcaliper("assess", "--describe", site, "--baseline", before, *figure, "-o", after).stdout

    result = pgcaliper_json("compare", before, after, "--figure", "Timeouts", 40, 2, "-o", after)

    assert [(each["label"], each["after"]) for each in result["own_figures"]] == [
        ("Quillfeather p95", 85),
        ("Timeouts", 2),
    ]
    saved = load_assessment(after)
    assert "| Timeouts | 40 | 2 | −95% |" in render_markdown(saved, ReportOptions())
    assert "Quillfeather" not in repr(redacted(saved))
    assert not with_baseline(saved, saved).since_baseline.own_figures
