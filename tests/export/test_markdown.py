from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from pgcaliper.export.attachments import written_plans
from pgcaliper.export.markdown import render_markdown
from pgcaliper.model.findings import Finding, Severity
from pgcaliper.model.report import ReportOptions, Section
from tests.support.assessments import complete, empty
from tests.support.needs import examples


def parsed(assessment):
    return MarkdownIt().enable(["table", "strikethrough"]).parse(render_markdown(assessment, ReportOptions()))


def shape(tokens):
    return [(each.type, [child.type for child in each.children or [] if child.type != "text"]) for each in tokens]


def test_has_every_section_and_every_command_once():
    assessment = complete()
    tokens = parsed(assessment)
    headings = " ".join(tokens[n + 1].content for n, each in enumerate(tokens) if each.tag == "h2" and each.nesting > 0)
    assert all(section.heading in headings for section in Section if section is not Section.NOTES)
    book = written_plans(assessment)[0].runbook
    steps = [*book.before, *(step for each in book.stages for step in (*each.apply, *each.verify, *each.roll_back))]
    assert sorted(each.content.strip() for each in tokens if each.type == "fence") == sorted(
        step.code.strip() for step in steps if step.code
    )


PIECES = ["#panic()", "<b>x</b>", "$y$", "[a](b)", "&amp;", "1.", "2)", "~~", "---", " ", "a", *"*_`|\\-+=>!"]


@settings(max_examples=examples(200))
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map("".join).filter(str.strip))
def test_text_from_a_server_or_a_person_stays_text(text):
    def with_text(words):
        own = Finding(code="own-1", severity=Severity.WARNING, title=words, seen=words, action=words)
        return parsed(replace(empty(), client=words, notes=words, own_findings=(own,)))

    tokens = with_text(text)
    assert shape(tokens) == shape(with_text("plain"))
    assert " ".join(text.split()) in ["".join(child.content for child in each.children or []) for each in tokens]
